import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from csa_dist import InputError
from csa_dist.tasks import Binary, Multiclass, Multilabel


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
    task = Multiclass(names=list("abcdef"[:classes]))
    assert {name: task.score(name, chances, labels) for name in wanted} == pytest.approx(wanted)


@given(st.integers(0, 1000))
def test_multilabel_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, chances = rng.permuted(np.arange(120).reshape(3, 40) % 2, axis=1).T, rng.random((40, 3))
    assert Multilabel(names=list("abc")).scores("roc_auc", chances, labels) == pytest.approx(
        {
            "accuracy": 1 - sk.hamming_loss(labels, chances > 0.5),
            "macro_f1": sk.f1_score(labels, chances > 0.5, average="macro"),
            "roc_auc": sk.roc_auc_score(labels, chances),
            "average_precision": sk.average_precision_score(labels, chances),
        }
    )


def test_a_class_that_is_neither_present_nor_predicted_is_left_out():
    rows = Multiclass(names=list("abcd")).by_name(np.eye(4)[[0, 0, 3]], np.array([0, 1, 1]))
    assert [(row["class"], row["support"]) for row in rows] == [("a", 1), ("b", 2), ("d", 0)]


def test_the_default_metrics():
    assert Binary(names=["n", "y"]).metric_for("auto", np.array([0, 0, 1])) == "roc_auc"
    assert Multiclass(names=list("abc")).metric_for("auto", np.arange(3)) == "accuracy"


@pytest.mark.parametrize("task", [Binary(names=["n", "y"]), Multiclass(names=list("abc"))])
def test_validation_nodes_of_one_class_choose_nothing_unless_asked(task):
    same = np.zeros(3, int)
    for wanted in ("auto", "average_precision"):
        with pytest.raises(InputError, match="All 3 validation nodes have the same label"):
            task.metric_for(wanted, same)
    assert task.metric_for("accuracy", same) == "accuracy"
    assert task.score("roc_auc", np.full((3, task.width), 0.5), same) is None
