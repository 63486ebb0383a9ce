import sys
from importlib import import_module

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData
from torch_geometric.datasets import KarateClub
from torch_geometric.transforms import ToSparseTensor, ToUndirected
from torch_geometric.utils import to_scipy_sparse_matrix

import csa_dist
from csa_dist import InputError
from csa_dist.graph import ensure_prepared, open_graph
from csa_dist.graph.request import Request
from csa_dist.graph.sources import load_source


def data(**changes):
    fields = {
        "x": torch.eye(4),
        "edge_index": torch.tensor([[0, 1], [1, 2]]),
        "y": torch.tensor([0, 1, 0, 1]),
    }
    return Data(**fields | changes)


def test_masks_of_any_shape_and_type():
    train = torch.tensor([[1, 0], [1, 0], [0, 1], [0, 0]], dtype=torch.uint8)
    source = data(x=torch.eye(4).bfloat16().to_sparse(), train_mask=train, test_mask=torch.arange(4) == 3)
    graph = open_graph(ensure_prepared(source))
    assert graph.splits.tolist() == [[1, 1, 0, 3], [0, 0, 1, 3]]
    assert graph.features.tolist() == torch.eye(4).tolist()
    assert graph.neighbours.tolist() == [1, 0, 2, 1] and graph.info.is_sparse


EDGES = torch.tensor([[0, 1], [1, 2]])
MASKS = dict(
    zip(
        ("train_mask", "val_mask", "test_mask"),
        torch.tensor([1, 1, 2, 3]) == torch.tensor([[1], [2], [3]]),
        strict=True,
    )
)
NO_MASKS = dict.fromkeys(MASKS)


@pytest.mark.parametrize(
    "changes",
    [
        NO_MASKS | {"train_idx": torch.tensor([1, 0]), "valid_idx": [2], "test_index": np.array([[3]])},
        NO_MASKS | {"idx_train": [0, 1], "idx_val": [2], "test": [0, 0, 0, 1]},
        NO_MASKS | {"split_idx": {"train": [0, 1], "valid": [2], "test": [3]}},
        {"train_idx": [0, 1], "stopping_mask": torch.ones(4), "title": "four"},
        {"x": None, "feat": torch.eye(4)},
        {"y": None, "label": [0, 1, 0, 1]},
        {"y": torch.eye(2)[[0, 1, 0, 1]]},
        {"edge_index": EdgeIndex(EDGES)},
        {"edge_index": None, "adj_t": ToSparseTensor()(data()).adj_t},
        {"edge_index": None, "adj_t": ToSparseTensor(layout=torch.sparse_coo)(data()).adj_t},
        {"edge_index": None, "adj": to_scipy_sparse_matrix(EDGES, num_nodes=4)},
    ],
)
def test_every_spelling_gives_the_same_graph(changes):
    wanted, found = (
        load_source(data(**MASKS | each), request=Request(directed=True)) for each in ({}, changes)
    )
    assert found.info.fingerprint == wanted.info.fingerprint
    assert (found.splits.tolist(), found.neighbours.tolist()) == ([[1, 1, 2, 3]], [0, 1])


def test_a_matrixs_values_are_the_weights():
    graph = load_source(
        ToSparseTensor()(data(edge_weight=torch.tensor([0.5, 3]))), request=Request(directed=True)
    )
    assert graph.edge_features.tolist() == [[-1], [1]] and graph.info.named_edge_columns == ["edge_weight"]


def test_edge_attributes_are_read_unless_dropped_and_a_run_reads_them_alike(tmp_path):
    columns = {"edge_attr": torch.tensor([[1.0, 5], [3, 4]]), "edge_type": torch.tensor([0, 2])}
    source = data(**columns, **MASKS)
    graph = load_source(source)
    assert (graph.info.named_edge_columns, graph.edge_features.shape) == (["edge_type", "edge_attr"], (4, 4))
    dropped = open_graph(csa_dist.prepare(source, drop=[*columns], out=tmp_path / "graph"))
    assert dropped.info.fingerprint == load_source(data(**MASKS)).info.fingerprint
    source.edge_attr = 2 * source.edge_attr
    assert open_graph(ensure_prepared(source, like=graph.info)).edge_features[:, 2].tolist() == [0, 0, 4, 4]
    with pytest.raises(InputError, match="--drop names 'edge_atr'"):
        csa_dist.prepare(source, drop="edge_atr", out=tmp_path / "other")


def test_the_task_and_the_precision_can_be_named(tmp_path):
    graph = open_graph(csa_dist.prepare(data(**MASKS), task="regression", float16=True, out=tmp_path))
    assert (graph.labels.tolist(), graph.table.dtype) == ([[0], [1], [0], [1]], np.float16)


def test_last_nodes_with_no_edges_count_without_features():
    assert load_source(data(x=None)).offsets.tolist() == [0, 1, 3, 4, 4]


def test_a_pyg_data_set_is_its_one_graph():
    assert ensure_prepared(KarateClub()) == ensure_prepared(KarateClub()[0])


@pytest.mark.parametrize("kind", ["PygNodePropPredDataset", "NodePropPredDataset"])
def test_an_ogb_data_set_is_the_graph_of_its_files(write_ogb, monkeypatch, kind):
    monkeypatch.setitem(sys.modules, "outdated", None)  # or importing ogb asks the network for its version
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # for the cache that it has just written
    folder = write_ogb({"raw/node_year": "2020\n" * 5})
    (folder / "RELEASE_v1.txt").touch()
    (folder / "processed").mkdir()
    unused = dict.fromkeys(
        (
            "download_name",
            "task type",
            "eval metric",
            "has_edge_attr",
            "is hetero",
            "binary",
            "add_inverse_edge",
        ),
        "False",
    )
    facts = {
        "dir_path": str(folder),
        "version": 1,
        "num tasks": 1,
        "num classes": 3,
        "split": "time",
        "has_node_attr": "True",
    }
    extras = {"additional node files": "node_year", "additional edge files": "None"}
    source = getattr(import_module("ogb.nodeproppred"), kind)("five", meta_dict=unused | facts | extras)
    assert load_source(source).info.fingerprint == load_source(folder).info.fingerprint


@pytest.mark.parametrize("y", [[1, 2, 1, 2], [[1, 1], [0, 1], [1, 0], [0, 0]]])
def test_a_newer_graph_needs_no_labels_to_be_predicted(tmp_path, y):
    both = {"train_idx": [0, 3], "val_idx": [1, 2]}
    csa_dist.train("demo", ["train.max_steps=1"], data=data(y=torch.tensor(y), **both), out=tmp_path)
    newer = csa_dist.predict(tmp_path, graph=data(y=None))
    assert newer.drop_columns("split") == csa_dist.predict(tmp_path).drop_columns("split")


def test_a_changed_object_is_prepared_anew():
    source = data()
    first = ensure_prepared(source)
    assert ensure_prepared(source) == first
    source.x[0, 0] = 2
    assert open_graph(ensure_prepared(source)).features[0, 0] == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (data(y=None), "has no y"),
        (data(y=torch.tensor([1])), "a label for each of the 4 nodes"),
        (data(train_mask=torch.ones(4), val_mask=torch.ones(4)), "overlap"),
        (data(train_mask=torch.tensor([0, 2])), "True or False"),
        (data(age=torch.ones(4)), "'age' would go unused"),
        (data(x=None, pos=torch.ones(4, 2), name=list("abcd")), "'pos', 'name' would go unused"),
        (data(train_rows=[0, 1]), "'train_rows' would go unused"),
        (data(x=None, feat=torch.eye(4), features=torch.eye(4)), "could each be it"),
        (data(**MASKS, test_idx=[2]), "name different nodes"),
        (data(train_idx=[0, 4]), "names node 4"),
        (data(y=list("abab")), "class numbers"),
        ([data(), data()], "holds 2 graphs"),
        (HeteroData(), "has no edges"),
    ],
)
def test_refuses(source, message):
    with pytest.raises(InputError, match=message):
        ensure_prepared(source)


def payments(**changes):
    random = torch.Generator().manual_seed(0)
    edges, amounts = torch.randint(100, (2, 300), generator=random), torch.rand(300, generator=random)
    fields = {"x": torch.eye(100), "y": torch.arange(100) % 2, "edge_index": edges, "edge_attr": amounts}
    return Data(**fields | changes)


TYPES = torch.arange(300) % 2


@pytest.mark.parametrize(
    ("trained", "newer", "message"),
    [
        (payments(), ToUndirected()(payments()), "listed both ways"),
        (payments(), payments(edge_type=TYPES), "no edges of the type"),
        (payments(edge_type=2 * TYPES), payments(edge_type=TYPES), r"type\(s\) '1'"),
        (payments(edge_type=0 * TYPES), payments(), "edges need types"),
    ],
)
def test_edges_that_would_mean_something_else_to_the_model_are_refused(trained, newer, message):
    request = Request(like=load_source(trained).info)
    assert load_source(trained, None, request).info.fingerprint == request.like.fingerprint
    with pytest.raises(InputError, match=message):
        load_source(newer, None, request)


def test_ages_may_be_classes_or_amounts():
    with pytest.raises(InputError, match="--task"):
        load_source(payments(y=18 + torch.arange(100) % 60))
