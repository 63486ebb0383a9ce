import numpy as np
import pyarrow as pa
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import build_graph, read_info

EDGES, SPLIT = np.array([[0, 1], [1, 2]]), np.array([1, 1, 2, 2, 3, 0])
ONE_HOT = [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0]]


def build(labels, split=SPLIT, **options):
    return build_graph(EDGES, None, np.array(labels), split, **options)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([0, 1, 0, 1, 0, -100], ["0", "1"]),
        ([0, 1, 0, 1, 0, 2], ["0", "1"]),
        ([1, 2, 1, 2, 1, 0], ["1", "2"]),
        ([3, 100, 3, 100, 3, -1], ["3", "100"]),
        ([-1, 1, -1, 1, -1, np.nan], ["-1", "1"]),
        ([*ONE_HOT, [0, 0]], ["0", "1"]),
        ([*ONE_HOT, [np.nan, np.nan]], ["0", "1"]),
    ],
)
def test_every_spelling_of_two_classes_is_binary_and_is_read_alike_later(labels, classes):
    graph = build(labels)
    assert (graph.info.task, graph.info.classes) == ("binary", classes)
    assert graph.labels.tolist() == [0, 1, 0, 1, 0, -1]
    assert build(labels, like=graph.info).info.fingerprint == graph.info.fingerprint
    later = build([labels[1]] * 6, None, like=graph.info)
    assert (later.info.classes, later.labels.tolist()) == (classes, [1] * 6)


@pytest.mark.parametrize("first", [[0, 0], [1, 1]])
def test_a_node_with_no_label_or_two_makes_the_task_multilabel(first):
    assert build([first, *ONE_HOT]).info.task == "multilabel"


def test_a_class_that_is_only_in_the_test_nodes_stays():
    assert build([0, 1, 0, 1, 2, 2]).info.classes == ["0", "1", "2"]


@pytest.mark.parametrize("labels", [[1] * 6, [1, 1, 1, 1, 1, 0]])
def test_one_class_in_the_splits_is_refused(labels):
    with pytest.raises(InputError, match="same class"):
        build(labels)


def test_a_table_follows_the_same_rule(tmp_path):
    labels, parts = ["ok", "bad", "ok", "bad", "ok", "open"], ["train", "train", "val", "val", "test", None]
    tables = {
        "nodes": pa.table({"id": range(6), "y": labels, "split": parts}),
        "edges": pa.table({"src": [0], "dst": [1]}),
    }
    first = csa_dist.prepare(**tables, label="y", out=tmp_path / "first")
    later = csa_dist.prepare(**tables, like=first, out=tmp_path / "later")
    assert read_info(first).classes == read_info(later).classes == ["ok", "bad"]
