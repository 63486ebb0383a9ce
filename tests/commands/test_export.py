import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import csa_dist
from csa_dist import InputError
from csa_dist.graph import build_graph, save_graph
from tests.examples import EVERY_MODEL, awkward_graph, edge_index, tiny_config, with_edge_columns

GRAPH = awkward_graph()
FLAGS = (GRAPH.features[:, :4] > 0).astype(np.int8)
MULTILABEL = build_graph(edge_index(GRAPH).numpy(), GRAPH.features, FLAGS, GRAPH.splits)
BINARY = build_graph(edge_index(GRAPH).numpy(), GRAPH.features, (GRAPH.labels == 0).astype(int), GRAPH.splits)
AMOUNTS = build_graph(
    edge_index(GRAPH).numpy(), GRAPH.features, 100 + 30 * GRAPH.labels, GRAPH.splits, task="regression"
)


def trained(folder, graph, *overrides):
    config = tiny_config(f"data.source={save_graph(graph, folder / 'graph')}", "train.epochs=2", *overrides)
    csa_dist.train(config, out=folder / "run")
    return folder / "run"


@pytest.mark.parametrize(
    ("graph", "overrides"),
    [
        *(
            (GRAPH, (*EVERY_MODEL[name], f"model.skip={skip}"))
            for name in ("gat", "gatv2", "unimp")
            for skip in "01"
        ),
        (GRAPH, ("model.name=unimp", "model.layers=1", "sampling.fanout=3")),
        (MULTILABEL, EVERY_MODEL["unimp"]),
        (GRAPH, (*EVERY_MODEL["deepgat"], "model.trees=true")),
        (with_edge_columns(BINARY), ("model.name=deepgat", "model.norm=layer", "model.trees=true")),
        (
            MULTILABEL,
            (*EVERY_MODEL["deepgat"], "model.summaries=false", "model.norm=none", "model.skip=false"),
        ),
        (AMOUNTS, (*EVERY_MODEL["deepgat"], "model.trees=true")),
    ],
)
def test_stock_layers_give_the_same_predictions(tmp_path, graph, overrides):
    run = trained(tmp_path, graph, *overrides)
    csa_dist.export(run, out=tmp_path / "pyg")
    assert (
        "import csa_dist" not in (code := (tmp_path / "pyg/model.py").read_text())
        and "from csa_dist" not in code
    )
    model = runpy.run_path(f"{tmp_path}/pyg/model.py")["load"](tmp_path / "pyg/model.safetensors")
    assert any(type(module).__module__.startswith("torch_geometric.") for module in model.modules())
    assert model.classes == graph.info.classes
    edge_rows = None if graph.edge_features is None else torch.tensor(graph.edge_features)
    outputs = model(torch.tensor(graph.features), edge_index(graph), edge_attr=edge_rows).detach()
    table, task = csa_dist.predict(run), graph.info.kind()
    estimates = outputs.numpy() if graph is AMOUNTS else task.estimates(outputs)
    for name, theirs in task.columns(estimates, probabilities=True).items():
        if name != "prediction" or graph is AMOUNTS:
            np.testing.assert_allclose(theirs, table[name], rtol=1e-4, atol=1e-5)
    if graph.labels.ndim == 1:
        assert model.decide(outputs).tolist() == table["prediction"].to_pylist()
    if model.takes_labels:
        with pytest.raises(ValueError, match="needs the training nodes' labels"):
            model(torch.tensor(graph.features), edge_index(graph)[:, 1:])


def test_no_file_of_the_users_is_lost(tmp_path):
    run = trained(tmp_path, GRAPH)
    with pytest.raises(InputError, match="is a run"):
        csa_dist.export(run, out=run, overwrite=True)
    (tmp_path / "model.py").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        csa_dist.export(run, out=tmp_path)
    assert (tmp_path / "model.py").read_text() == "mine" and not (tmp_path / "model.safetensors").exists()
    assert csa_dist.export(run, out=tmp_path, overwrite=True) == csa_dist.export(run, out=tmp_path)


def test_links_are_written_through_but_never_onto_the_run(tmp_path):
    run, out, deployed = Path(trained(tmp_path, GRAPH)), tmp_path / "pyg", tmp_path / "deployed"
    out.mkdir()
    (out / "model.safetensors").symlink_to(deployed)
    deployed.touch(0o600)
    csa_dist.export(run, out=out)
    assert deployed.stat().st_size and deployed.stat().st_mode & 0o777 == 0o600
    deployed.unlink()
    deployed.symlink_to(run / "model.safetensors")
    with pytest.raises(InputError, match="own input"):
        csa_dist.export(run, out=out, overwrite=True)


def test_other_models_are_refused(tmp_path):
    with pytest.raises(InputError, match="Only deepgat, gat, gatv2, unimp"):
        csa_dist.export(trained(tmp_path, GRAPH, *EVERY_MODEL["fagcn"]), out=tmp_path / "pyg")
