import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from csa_dist.tasks.multilabel import Multilabel
from csa_dist.tasks.thresholds import Cuts


def scored(seed):
    """With ties, and with both classes."""
    random = np.random.default_rng(seed)
    truth = np.append(random.random(60) < 0.3, [True, False])
    return (0.3 * truth + 0.7 * random.random(62)).round(1), truth


@given(st.integers(0, 1000))
def test_no_other_threshold_has_a_better_macro_f1(seed):
    chances, truth = scored(seed)
    ours = sk.f1_score(truth, chances > Cuts.of(chances, truth).best_macro_f1(), average="macro")
    best = max(sk.f1_score(truth, chances >= each, average="macro") for each in set(chances) - {0})
    assert ours >= best - 1e-12


@given(st.integers(0, 1000))
def test_each_point_of_the_frontier_is_what_its_threshold_gives(seed):
    chances, truth = scored(seed)
    points = Cuts.of(chances + 0.01, truth).frontier(20)
    assert points[-1].recall == 1
    for threshold, precision, recall in points:
        flagged = chances + 0.01 > threshold
        assert (precision, recall) == pytest.approx((truth[flagged].mean(), flagged[truth].mean()))


def test_the_rule_names_each_labels_threshold():
    chances, truth = np.array([[0.1, 0.9], [0.3, 0.7]]), np.array([[0, 1], [1, 0]])
    task = Multilabel(names=["a", "b"]).deciding_on(chances, truth, "roc_auc")
    assert task.rule() == "'a' is predicted above a probability of 0.2, 'b' above 0.8"
