from hypothesis import given
from hypothesis import strategies as st

from csa_dist.devices.group import Group
from csa_dist.graph import synthetic_graph
from csa_dist.search.trial import WARM_COVERAGE, Runner, Trial, rungs_for
from tests.search.examples import last_report, quick_config

GRAPH = synthetic_graph(300)


def trial_of(*overrides):
    return Trial(name="trial", config=quick_config(*overrides))


@given(st.integers(1, 100_000))
def test_rungs_come_after_history_is_first_read_and_before_the_end(epochs):
    assert all(2 < rung < epochs for rung in rungs_for(epochs))
    assert bool(rungs_for(epochs)) == (epochs > 3)


def test_a_trial_is_not_judged_while_its_history_is_cold():
    # With label input, an epoch visits only some of the training nodes.
    trial = trial_of("model.name=unimp", "model.label_share=0.6", "train.epochs=14")
    last = last_report(trial, GRAPH, rungs=[3, 12])
    assert last.records[2]["history_coverage"] < WARM_COVERAGE
    assert list(last.rungs) == [12]
    assert list(last_report(trial_of(), GRAPH, rungs=[3, 9]).rungs) == [3, 9]


def test_a_trial_owes_nothing_to_the_one_before_it():
    runner = Runner(GRAPH, Group(), [3])
    assert runner.advance(trial_of("train.seed=5")).status == "running"
    runner.advance(trial_of())
    after, alone = runner.advance(None), last_report(trial_of(), GRAPH)
    assert after.records[0]["history_coverage"] == 0
    assert [line["loss"] for line in after.records] == [line["loss"] for line in alone.records]


def test_only_a_verdicts_run_sees_test_nodes():
    result = last_report(trial_of(), GRAPH).result
    assert result.test is None and list(result.scores) == list(result.per_class) == ["valid"]
    assert last_report(trial_of().model_copy(update={"scores_test": True}), GRAPH).result.test > 0.3


def test_divergence_is_a_record_and_not_an_error():
    last = last_report(trial_of("train.learning_rate=1e30"), GRAPH)
    assert last.status == "diverged" and "not a finite number" in last.error
