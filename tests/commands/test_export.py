import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import csa_dist
from csa_dist import InputError
from csa_dist.devices.group import Group
from csa_dist.graph import build_graph, save_graph
from csa_dist.inference.exact import Inference
from csa_dist.prediction.trained import Trained
from tests.examples import EVERY_MODEL, awkward_graph, data_of, edge_index, tiny_config

GRAPH = awkward_graph()
FLAGS = (GRAPH.features[:, :4] > 0).astype(np.int8)
MULTILABEL = build_graph(edge_index(GRAPH).numpy(), GRAPH.features, FLAGS, GRAPH.splits)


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
    ],
)
def test_stock_layers_give_the_same_logits(tmp_path, graph, overrides):
    run, data = trained(tmp_path, graph, *overrides), data_of(graph)
    csa_dist.export(run, out=tmp_path / "pyg")
    assert (
        "import csa_dist" not in (code := (tmp_path / "pyg/model.py").read_text())
        and "from csa_dist" not in code
    )
    model = runpy.run_path(f"{tmp_path}/pyg/model.py")["load"](tmp_path / "pyg/model.safetensors")
    assert all(type(conv).__module__.startswith("torch_geometric.") for conv in model.convs)
    assert model.classes == graph.info.classes
    ours = Inference(Trained.read(run).model(), data, np.arange(graph.num_nodes), Group()).outputs()
    theirs = model(torch.tensor(graph.features), edge_index(graph).long(), data.training_targets)
    torch.testing.assert_close(theirs, ours, rtol=1e-4, atol=1e-5)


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
    with pytest.raises(InputError, match="Only gat, gatv2, unimp"):
        csa_dist.export(trained(tmp_path, GRAPH, *EVERY_MODEL["fagcn"]), out=tmp_path / "pyg")
