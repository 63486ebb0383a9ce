import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from csa_dist import InputError
from csa_dist.graph import GraphInfo
from csa_dist.training.metrics import all_scores, choose_metric, per_class, score


def info(task, classes):
    return GraphInfo(name="", task=task, classes=list(classes))


@given(st.integers(0, 1000), st.integers(3, 6))
def test_multiclass_scores_are_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    labels, chances = rng.permutation(np.arange(40) % classes), rng.dirichlet(np.ones(classes), 40)
    wanted = {
        "accuracy": sk.accuracy_score(labels, chances.argmax(1)),
        "macro_f1": sk.f1_score(labels, chances.argmax(1), average="macro"),
        "roc_auc": sk.roc_auc_score(labels, chances, multi_class="ovr"),
        "average_precision": sk.average_precision_score(labels, chances),
    }
    about = info("multiclass", "abcdef"[:classes])
    assert {name: score(name, chances, labels, about) for name in wanted} == pytest.approx(wanted)


def test_unknown_flags_count_for_nothing():
    labels = np.array([[1, -1, 0], [0, 1, 0], [-1, 0, 0], [1, 1, 0]], np.int8)
    chances = np.array([[0.9, 0.9, 0.1], [0.4, 0.8, 0.1], [0.99, 0.1, 0.6], [0.3, 0.7, 0.1]])
    scores = all_scores("roc_auc", chances, labels, info("multilabel", "abc"))
    wanted = {
        "accuracy": 8 / 10,
        "macro_f1": (2 / 3 + 1 + 0) / 3,
        "roc_auc": 0.75,
        "average_precision": 11 / 12,
    }
    assert scores == pytest.approx(wanted)


def test_a_class_that_is_neither_present_nor_predicted_is_left_out():
    rows = per_class(np.eye(4)[[0, 0, 3]], np.array([0, 1, 1]), info("multiclass", "abcd"))
    assert [(row["class"], row["support"]) for row in rows] == [("a", 1), ("b", 2), ("d", 0)]


def test_ranking_needs_both_classes():
    binary, same = info("binary", "ny"), np.zeros(3, int)
    assert choose_metric("auto", np.array([0, 0, 1]), binary) == "roc_auc"
    assert choose_metric("auto", same, binary) == "accuracy"
    assert choose_metric("auto", np.arange(3), info("multiclass", "abc")) == "accuracy"
    assert score("roc_auc", np.full((3, 2), 0.5), same, binary) is None
    with pytest.raises(InputError, match="two different labels"):
        choose_metric("average_precision", same, binary)
