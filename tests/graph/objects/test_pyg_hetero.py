import numpy as np
import pytest
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import csa_dist
from csa_dist import InputError
from csa_dist.graph.sources import load_source


def shop():
    """A user's label is the kind of the one shop that they visit."""
    random, data = np.random.default_rng(0), HeteroData()
    visited = torch.from_numpy(random.integers(6, size=120))
    data["user"].x, data["user"].y = torch.from_numpy(random.random((120, 3))), visited % 2
    data["shop"].num_nodes, data["city"].x = 6, torch.eye(2)
    data["user", "visits", "shop"].edge_index = torch.stack([torch.arange(120), visited])
    data["user", "visits", "shop"].edge_attr = torch.from_numpy(random.random((120, 2)))
    data["shop", "in", "city"].edge_index = torch.stack([torch.arange(6), torch.arange(6) // 3])
    return data


def test_types_and_relations_are_read_and_inverses_count_once():
    graph = load_source(shop())
    assert (graph.info.node_types, graph.info.edge_types) == (["user", "city", "shop"], ["in", "visits"])
    assert graph.info.named_edge_columns == ["visits.edge_attr"] and graph.num_edges == 2 * 126
    assert (graph.neighbours[:120] - 122).tolist() == shop()["visits"].edge_index[1].tolist()
    assert load_source(ToUndirected()(shop())).info.fingerprint == graph.info.fingerprint


def test_a_run_learns_from_a_type_with_no_features_and_predicts_the_labelled_type(tmp_path):
    (data := shop())["visits"].pop("edge_attr")
    assert csa_dist.train("demo", ["train.epochs=30"], data=data, out=tmp_path).test > 0.95
    del data["user"].y
    table = csa_dist.predict(tmp_path, graph=data)
    assert table["id"].to_pylist() == list(range(120))
    assert table["prediction"] == csa_dist.predict(tmp_path)["prediction"]
    data["user"].x, data["city"].x = data["user"].x[:, :2], torch.ones(2, 3)
    with pytest.raises(InputError, match=r"must have \[3, 2, 0\] features"):
        csa_dist.predict(tmp_path, graph=data)


@pytest.mark.parametrize(
    ("key", "name", "value", "message"),
    [
        ("city", "y", torch.arange(2), "Exactly one type"),
        ("shop", "size", torch.arange(6), "'size' would go unused"),
        (("user", "likes", "film"), "edge_index", torch.zeros(2, 1).long(), "'film', which the graph lacks"),
        (("user", "likes", "city"), "edge_index", torch.tensor([[0], [2]]), "names node 2"),
    ],
)
def test_refuses(key, name, value, message):
    (data := shop())[key][name] = value
    with pytest.raises(InputError, match=message):
        load_source(data)


def test_a_split_on_the_whole_object_is_the_labelled_types():
    (data := shop()).train_idx, data.test_idx = torch.arange(100), torch.arange(100, 120)
    assert load_source(data).info.split_sizes == [(80, 20, 20)]
    data["user"].train_idx = torch.arange(50)
    with pytest.raises(InputError, match="both have 'train_idx'"):
        load_source(data)
