"""Predictions and explanations, against whole-graph computations with PyG's layers."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import csa_dist
from csa_dist.devices.group import Group
from csa_dist.exporting.stock_model import load
from csa_dist.graph import save_graph, synthetic_graph
from csa_dist.prediction.explanation import NONE, strongest
from csa_dist.prediction.predictor import Predictor
from csa_dist.training.network import Network
from tests.examples import EVERY_MODEL, awkward_graph, data_of, edge_index, tiny_config

GRAPH = awkward_graph(directed=True)


def trained(folder, *overrides):
    source = f"data.source={save_graph(GRAPH, folder / 'graph')}"
    return csa_dist.train(tiny_config(source, *overrides), out=folder / "run")


def chances_in(table):
    return np.stack([table[name] for name in table.column_names if name.startswith("probability_")], 1)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_model_is_predicted_and_explained(name, tmp_path):
    result = trained(tmp_path, *EVERY_MODEL[name])
    table = csa_dist.predict(tmp_path / "run", explain=2, embeddings=True, attention=tmp_path / "a.parquet")
    is_test = np.asarray(table["split"]) == "test"
    assert (np.asarray(table["prediction"]) == GRAPH.labels)[is_test].mean() == result.test
    edges = pq.read_table(tmp_path / "a.parquet").to_pylist()
    for row in table.to_pylist():
        own = [edge for edge in edges if edge["target"] == row["id"] != edge["source"]]
        sizes = sorted((abs(edge["attention"]) for edge in own), reverse=True)
        listed = [(row[f"neighbour_{n}"], row[f"attention_{n}"]) for n in (1, 2) if n <= len(own)]
        assert [abs(weight) for _, weight in listed] == sizes[:2]
        assert set(listed) <= {(edge["source"], edge["attention"]) for edge in own}
        assert len(own) >= 2 or row["neighbour_2"] is row["attention_2"] is None
        assert own or row["causal_effect"] == 0


def test_explanations_match_pyg_also_without_csa(tmp_path):
    trained(tmp_path, "csa.scheme=none", "model.layers=2", "sampling.fanout=3")
    table = csa_dist.predict(tmp_path / "run", explain=1, embeddings=True, attention=tmp_path / "a.parquet")
    model = load(f"{csa_dist.export(tmp_path / 'run', out=tmp_path / 'pyg')}/model.safetensors")
    x, edges = torch.tensor(GRAPH.features), edge_index(GRAPH).long()
    with torch.no_grad():
        hidden, (looped, first) = model.convs[0](x, edges, return_attention_weights=True)
        logits, (_, second) = model.convs[1](F.elu(hidden), edges, return_attention_weights=True)
        logits = logits * model.description["scale"][0]
        for conv in model.convs:  # equal scores everywhere
            conv.att_src.zero_(), conv.att_dst.zero_()
        gains = logits.softmax(1) - model(x, edges).softmax(1)
    np.testing.assert_allclose(chances_in(table), logits.softmax(1), atol=1e-5)
    np.testing.assert_allclose(table["embedding"].to_pylist(), F.elu(hidden), atol=1e-5)
    np.testing.assert_allclose(table["causal_effect"], gains[range(len(x)), logits.argmax(1)], atol=1e-5)
    assert gains.abs().max() > 0.01
    ours = pq.read_table(tmp_path / "a.parquet").sort_by([("target", "ascending"), ("source", "ascending")])
    order = np.lexsort(looped.numpy())
    np.testing.assert_array_equal([ours["source"], ours["target"]], looped[:, order])
    np.testing.assert_allclose(ours["layer_1"], first.mean(1)[order], atol=1e-5)
    np.testing.assert_allclose(ours["attention"], (first.mean(1) + second.mean(1))[order] / 2, atol=1e-5)
    alone = csa_dist.predict(tmp_path / "run", explain=1, layer=2)
    np.testing.assert_allclose(alone["self_attention"], second.mean(1)[-len(x) :], atol=1e-5)


@pytest.mark.parametrize("name", ["gat", "gatv2", "unimp", "fagcn"])
def test_a_few_nodes_need_only_their_neighbourhoods(name):
    graph = synthetic_graph(20_000, mean_degree=4, degree_skew=0)
    model = Network(tiny_config(*EVERY_MODEL[name]), graph).model
    targets = reached = np.array([19_000, 5, 700], np.int32)
    for _ in model.layers:
        around = [graph.neighbours[graph.offsets[node] : graph.offsets[node + 1]] for node in reached]
        reached = np.unique(np.concatenate([reached, *around]))
    features = np.full_like(graph.features, np.nan)
    features[reached] = graph.features[reached]
    few = Predictor(model, data_of(replace(graph, table=features), model), targets, Group(), {1})
    everyone = Predictor(model, data_of(graph, model), np.arange(graph.num_nodes), Group(), set())
    np.testing.assert_allclose(few.outputs(targets), everyone.outputs(targets), atol=1e-5)
    assert max(len(table) for table in few._rows[1].values()) < len(reached) < graph.num_nodes / 10


@given(
    st.lists(st.lists(st.sampled_from([-1.0, 0.0, 0.25, 0.5, 1.0]), max_size=7), max_size=5),
    st.integers(1, 4),
)
def test_the_strongest_slots_are_those_of_a_stable_sort(rows, count):
    offsets, sizes = (
        np.cumsum([0, *map(len, rows)]),
        np.array([size for row in rows for size in row], np.float32),
    )
    for chosen, start, end in zip(strongest(offsets, sizes, count), offsets, offsets[1:], strict=False):
        wanted = sorted((slot for slot in range(start, end) if sizes[slot] >= 0), key=lambda s: -sizes[s])
        assert chosen.tolist() == (wanted + [NONE] * count)[:count]
