import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from csa_dist.search.statistics import clause, paired_difference, spread

REPEATS = 2000
ABOUT_FIVE_PERCENT = 0.05 + 2 * np.sqrt(0.05 * 0.95 / REPEATS)


def differs(*arguments, **options):
    return paired_difference(*arguments, **options).is_clear


def test_one_comparison_is_scipys_paired_interval():
    scores, baseline = np.random.default_rng(0).uniform(0.7, 0.9, (2, 8))
    difference = paired_difference(scores, baseline)
    assert (difference.low, difference.high) == pytest.approx(
        stats.ttest_rel(scores, baseline).confidence_interval()
    )
    assert spread(scores).deviation == pytest.approx(scores.std(ddof=1))


@pytest.mark.parametrize(("seeds", "nodes"), [(3, 10), (3, 37), (5, 37), (10, 500)])
def test_an_arm_differs_from_itself_one_time_in_twenty_or_less(seeds, nodes):
    # Most test nodes come out the same on every seed; the rest are a coin's toss.
    scores = np.random.default_rng(1).binomial(nodes // 10, 0.5, (REPEATS, 2, seeds)) / nodes
    assert np.mean([differs(*pair, resolution=1 / nodes) for pair in scores]) <= ABOUT_FIVE_PERCENT


def test_many_comparisons_share_one_error_rate():
    experiments = np.random.default_rng(2).normal(0.8, 0.01, (REPEATS, 7, 5))

    def rate(comparisons):
        return np.mean(
            [any(differs(arm, arms[0], comparisons=comparisons) for arm in arms[1:]) for arms in experiments]
        )

    assert rate(6) <= ABOUT_FIVE_PERCENT
    assert rate(1) > 0.15


def test_splits_of_the_same_nodes_are_not_counted_as_independent():
    random, nodes, tested, trained = np.random.default_rng(3), 200, 40, 96
    plain, corrected = [], []
    for _ in range(REPEATS):
        gains = random.choice([-1, 0, 1], nodes, p=[0.1, 0.8, 0.1])  # equally good, on different nodes
        scores = [gains[random.permutation(nodes)[:tested]].mean() for _ in range(10)]
        plain.append(differs(scores, [0] * 10))
        corrected.append(differs(scores, [0] * 10, overlap=tested / trained))
    assert np.mean(plain) > 0.2
    assert np.mean(corrected) <= ABOUT_FIVE_PERCENT


def test_a_planted_gain_is_found_through_the_noise_that_pairs_share():
    random = np.random.default_rng(4)
    scores = random.normal(0.8, 0.05, (200, 1, 10)) + random.normal(0, 0.005, (200, 2, 10))
    outcomes = [paired_difference(arm + 0.01, baseline).outcome for arm, baseline in scores]
    assert outcomes.count("helps") >= 180
    assert "hurts" not in outcomes


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=2, max_size=20))
def test_swapping_the_arms_mirrors_the_interval(pairs):
    scores, baseline = zip(*pairs, strict=True)
    there, back = paired_difference(scores, baseline), paired_difference(baseline, scores)
    assert there.low <= there.mean <= there.high
    assert (there.low, there.high) == pytest.approx((-back.high, -back.low))


def test_the_clause_names_the_outcome():
    low, high = [0.70, 0.71, 0.72], [0.80, 0.82, 0.81]
    assert clause("history", paired_difference(high, low)).startswith("history helps (+10.00 points, 95%")
    assert clause("history", paired_difference(low, high)).startswith("history hurts")
    assert clause("history", paired_difference(low, low)).startswith(
        "history makes no difference that matters"
    )


def test_a_wide_interval_does_not_hide_harm_and_says_what_would_settle_it():
    losses = [-0.001, -0.002, -0.09, -0.07, -0.002]
    difference = paired_difference(losses, [0] * 5, comparisons=2)
    assert "is inconclusive (-3.30 points" in clause("history", difference)
    assert f"worse in 5 of 5 pairs, and about {difference.pairs_to_settle} would" in clause(
        "history", difference
    )
    assert paired_difference(losses * 3, [0] * 15, comparisons=2).outcome == "hurts"
    assert 5 < difference.pairs_to_settle <= 15
    assert "more would not" in paired_difference(losses, [0] * 5, overlap=0.5).doubts


def test_what_matters_in_an_error_follows_its_size():
    noise = np.array([0.01, -0.01, 0.0])
    outcomes = [
        paired_difference(size + noise, [size] * 3, higher_is_better=False).outcome for size in (1, 1000)
    ]
    assert outcomes == ["inconclusive", "no difference that matters"]


def test_a_lower_error_helps_and_keeps_its_units():
    difference = paired_difference([8.0, 8.1, 7.9], [10, 10, 10], higher_is_better=False)
    assert difference.outcome == "helps" and str(difference).startswith("-2, 95% interval")
