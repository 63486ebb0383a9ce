import numpy as np
import pytest

from csa_dist import InputError
from csa_dist.graph import Part, build_graph

GOOD = {
    "edges": np.array([[0, 1, 2], [1, 2, 3]]),
    "features": np.arange(8.0).reshape(4, 2),
    "labels": np.array([0, 0, 1, 2]),
    "splits": np.array([1, 1, 2, 3]),
}


def build(**changes):
    return build_graph(**GOOD | changes)


def test_counts_and_notes():
    info = build().info
    assert (info.task, info.num_nodes, info.num_edges, info.num_features) == ("multiclass", 4, 6, 2)
    assert (info.split_sizes, info.class_sizes) == ([(2, 1, 1)], [2, 1, 1])
    assert info.homophily == pytest.approx(1 / 3)
    assert "2 class(es) have only one node: '1', '2'." in info.notes
    assert any("absent from training" in note for note in info.notes)


def test_the_fingerprint_follows_the_graph_and_not_its_listing():
    relisted = build(edges=np.array([[3, 1, 1, 0, 2], [2, 0, 2, 1, 2]], np.int16), name="other")
    assert relisted.info.fingerprint == build().info.fingerprint
    changes = [
        {},
        {"directed": True},
        {"features": GOOD["features"] + 1},
        {"labels": np.array([0, 0, 2, 1])},
        {"splits": np.array([1, 1, 3, 2])},
        {"classes": ["a", "b", "c"]},
        {"edge_weights": np.arange(3)},
    ]
    assert len({build(**change).info.fingerprint for change in changes}) == len(changes)


def test_unlabelled_nodes_leave_the_splits_and_the_arguments_are_unchanged():
    splits = np.array([[1, 1, 2, 3]], np.uint8)
    graph = build(labels=np.array([0, np.nan, 1, -100]), splits=splits)
    assert (graph.info.task, graph.labels.tolist()) == ("binary", [0, -1, 1, -1])
    assert graph.splits.tolist() == [[Part.TRAIN, Part.UNUSED, Part.VALID, Part.UNUSED]]
    assert splits.tolist() == [[1, 1, 2, 3]]


def test_a_split_with_no_validation_nodes_gets_a_fifth_of_each_class_by_the_seed():
    given = {
        "features": None,
        "labels": np.arange(60) % 2,
        "splits": np.repeat([Part.TRAIN, Part.TEST], [50, 10]),
    }
    graph, other = build(**given), build(**given, seed=1)
    assert graph.info.split_sizes == other.info.split_sizes == [(40, 10, 10)]
    assert graph.labels[graph.nodes_in(Part.VALID, 0)].sum() == 5
    assert not np.array_equal(graph.splits, other.splits)
    assert build(**given, for_training=False).info.split_sizes == [(50, 0, 10)]


def test_multilabel():
    graph = build(labels=np.array([[1, 0], [1, 1], [0, -1], [0, 0]]))
    assert (graph.info.task, graph.labels.dtype) == ("multilabel", np.int8)
    assert graph.labels.tolist() == [[1, 0], [1, 1], [-1, -1], [0, 0]]


def test_structural_features_tell_ends_from_middles():
    features = build(features=None, edges=np.array([[0, 1], [1, 2]])).features
    assert np.array_equal(features[0], features[2])
    assert len(np.unique(features, axis=0)) == 3
    assert np.isfinite(features).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.array([0, 1, np.nan, 2])}, "NaN or infinity, first in row 3"),
        ({"features": np.array([0, 1, 1e300, 2])}, "NaN or infinity"),
        ({"features": np.ones((3, 2))}, "3 rows of features but 4 of labels"),
        ({"labels": np.array([0, 0.5, 1, 1]), "task": "classification"}, "whole class numbers"),
        ({"labels": np.full(4, 0.5)}, "does not vary"),
        ({"labels": np.array([0, 0.5, np.inf, 1]), "task": "regression"}, "row 3 is infinite"),
        ({"edge_types": [256, 0, 0]}, "from 0 to 255"),
        ({"edge_weights": [1, 2]}, "edge_weight must hold a number"),
        ({"labels": np.array([0, -2, 1, 1])}, "label -2 is out of range"),
        ({"labels": np.array([0, 10**12, 1, 1])}, "out of range"),
        ({"labels": np.zeros(4)}, "same class"),
        ({"classes": ["a", "b"]}, "label 2 is out of range"),
        ({"splits": np.array([0, 2, 2, 3])}, "training split is empty"),
        ({"splits": np.array([1, 1, 2, 4])}, "Splits must hold"),
        ({"splits": np.array([1, 1])}, "Splits must have the shape"),
    ],
)
def test_refuses(change, message):
    with pytest.raises(InputError, match=message):
        build(**change)
