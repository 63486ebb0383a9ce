import numpy as np
import pytest

from csa_dist.errors import InputError, RunError
from csa_dist.graph import synthetic_graph
from csa_dist.search.comparison import Comparison, Design, check_scorable
from csa_dist.search.folder import StudyFolder
from csa_dist.search.statistics import paired_difference
from csa_dist.search.trial import Trial
from tests.search.examples import drain, last_report, quick_config

GRAPH = synthetic_graph(400)
INFO = GRAPH.info.model_copy(update={"split_sizes": [(200, 80, 120)] * 5})
ARMS = ["none", "probe_only", "history"]


@pytest.fixture(scope="module")
def real_runs():
    """One arm on forty seeds."""
    configs = (quick_config("csa.scheme=none", "train.epochs=5", f"train.seed={seed}") for seed in range(40))
    return [last_report(Trial(name="run", config=config, scores_test=True), GRAPH) for config in configs]


def verdict_of(folder, real_runs, gains, splits=(0,), seeds=range(8)):
    """Each scheme gets a real run's score, its planted gain, and a little noise of its own."""
    comparison = Comparison(Design(quick_config(), ARMS, splits, seeds), INFO, StudyFolder(folder))
    random = np.random.default_rng(0)

    def outcome(trial):
        result, gain = real_runs[trial.config.train.seed].result, gains.get(trial.config.csa.scheme, 0)
        if isinstance(gain, str) and trial.config.train.seed == 0:
            return trial.model_copy(update={"status": gain, "error": "lost"})
        test = result.test + (0 if isinstance(gain, str) else gain) + random.integers(-1, 2) / 120
        return trial.model_copy(
            update={"status": "completed", "result": result.model_copy(update={"test": test})}
        )

    drain(comparison, outcome)
    return comparison.verdict()


def test_a_real_arm_differs_from_itself_on_other_seeds_one_time_in_twenty_or_less(real_runs):
    scores, random, repeats = [run.result.test for run in real_runs], np.random.default_rng(0), 2000
    assert len(set(scores)) > 5
    outcomes = [
        paired_difference(*random.choice(scores, (2, 10), replace=False), resolution=1 / 120).is_clear
        for _ in range(repeats)
    ]
    assert sum(outcomes) / repeats <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / repeats)


@pytest.mark.parametrize(
    ("gains", "sentence", "control"),
    [
        ({}, "is inconclusive", None),
        ({"history": 0.025}, "helps", "also beats the probe-only control"),
        ({"history": 0.025, "probe_only": 0.025}, "helps", "may be the probe's"),
        ({"history": -0.025}, "hurts", None),
    ],
)
def test_a_planted_change_is_found_and_credited_to_its_cause(tmp_path, real_runs, gains, sentence, control):
    verdict = verdict_of(tmp_path, real_runs, gains)
    assert f"the history scheme {sentence}" in verdict.sentence
    assert control in verdict.control_sentences[0] if control else not verdict.control_sentences
    assert "8 paired seeds" in verdict.scope and "one node is 0.8%" in verdict.scope


@pytest.mark.parametrize(("gain", "kept"), [(0.01, True), (0, False), (-0.01, False)])
def test_csa_is_kept_only_where_it_validated_better(tmp_path, real_runs, gain, kept):
    verdict = verdict_of(tmp_path, real_runs, {})
    arms = {arm.scheme: arm.valid for arm in verdict.arms}
    arms["history"].mean = arms["none"].mean + gain
    assert verdict.validates_better("history") == kept and not verdict.validates_better("random")


def test_intervals_allow_for_the_comparisons_and_for_shared_nodes(tmp_path, real_runs):
    verdict = verdict_of(tmp_path, real_runs, {}, splits=range(5), seeds=range(2))
    difference = verdict.contrasts[0].difference
    expected = paired_difference(difference.pairs, [0] * 5, comparisons=2, overlap=0.6, resolution=1 / 120)
    assert difference == expected and "share nodes" in verdict.scope
    assert len({run.config.train.seed for run in StudyFolder(tmp_path).runs().values()}) == 10


def test_an_arm_that_diverged_gets_no_verdict(tmp_path, real_runs):
    verdict = verdict_of(tmp_path, real_runs, {"history": "diverged"})
    assert "no verdict on the history scheme" in verdict.sentence and "(1 lost)" in str(verdict)


def test_a_failed_run_alone_is_tried_again(tmp_path, real_runs):
    with pytest.raises(RunError, match="1 of 24 runs failed"):
        verdict_of(tmp_path, real_runs, {"history": "failed"})
    again = Comparison(Design(quick_config(), ARMS, [0], range(8)), INFO, StudyFolder(tmp_path))
    assert [run.name.rpartition("-")[0] for run in again.waiting] == ["history-split0-seed0"]


def test_a_split_without_test_nodes_is_refused():
    with pytest.raises(InputError, match="no test nodes"):
        check_scorable(quick_config(), INFO.model_copy(update={"split_sizes": [(9, 9, 0)]}), [0])
