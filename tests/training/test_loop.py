from dataclasses import replace

import numpy as np
import pytest
import torch

from csa_dist.graph import Part, build_graph
from csa_dist.training.loop import Trainer
from tests.examples import EVERY_MODEL, awkward_graph, tiny_config

GRAPH = awkward_graph()


def trained(graph, *overrides):
    trainer = Trainer(tiny_config(*overrides), graph)
    list(trainer.run())
    return trainer


def relabelled(nodes):
    labels = GRAPH.labels.copy()
    labels[nodes] = (labels[nodes] + 1) % 3
    return replace(GRAPH, labels=labels)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_validation_and_test_labels_change_no_weight(name):
    overrides = (*EVERY_MODEL[name], "csa.layers=1,2", "train.class_weights=balanced")
    first, second = (trained(g, *overrides) for g in (GRAPH, relabelled(GRAPH.splits[0] != Part.TRAIN)))
    assert torch.equal(first.step.optimizer.weights, second.step.optimizer.weights)
    assert first.state.records[-1]["valid"] != second.state.records[-1]["valid"]


def test_test_labels_change_no_choice():
    first, second = (trained(g, "train.epochs=6") for g in (GRAPH, relabelled(GRAPH.splits[0] == Part.TEST)))
    assert first.finish().test != second.finish().test
    assert torch.equal(first.step.optimizer.weights, second.step.optimizer.weights)


def test_evaluation_changes_neither_weights_nor_history():
    first, second = (trained(GRAPH, f"eval.enabled={on}") for on in (True, False))
    assert torch.equal(first.step.optimizer.weights, second.step.optimizer.weights)
    assert torch.equal(first.step.history.stores[0].scores, second.step.history.stores[0].scores)
    result = second.finish()
    assert result.valid is None and result.test is None


def test_no_seed_of_any_worker_shows_its_label_to_unimp():
    trainer = Trainer(tiny_config(*EVERY_MODEL["unimp"], "csa.layers=1,2", "eval.enabled=false"), GRAPH)
    model, seen = trainer.network.model, []
    embed = model.embed
    model.embed = lambda rows, draws: seen.append(rows.shown_targets.clone()) or embed(rows, draws)
    for record in trainer.run():
        # What is computed as an epoch ends is history for the next one.
        epoch = trainer.schedule.epoch(trainer.state.step // trainer.schedule.steps_per_epoch)
        visible = np.flatnonzero(seen[-1] >= 0)
        assert visible.tolist() == sorted(epoch.resting), record
        assert not np.isin(np.concatenate(epoch.batches), visible).any()
    assert len(visible) == pytest.approx(0.4 * len(GRAPH.nodes_in(Part.TRAIN, 0)), abs=1)


def test_the_result_comes_from_the_best_epoch_and_patience_counts_from_it():
    trainer = trained(GRAPH, "train.epochs=200", "train.patience=4", "train.learning_rate=0.05")
    scores, result = [record["valid"] for record in trainer.state.records], trainer.finish()
    assert result.stopped_early and result.best_epoch == np.argmax(scores) + 1 == result.epochs - 4
    assert result.valid == max(scores)


def test_max_steps_can_end_within_an_epoch():
    trainer = trained(GRAPH, "train.max_steps=4")
    result = trainer.finish()
    assert (result.steps, result.epochs) == (4, 2)
    assert [record["step"] for record in trainer.state.records] == [3, 4]
    assert result.valid == max(record["valid"] for record in trainer.state.records)


def test_sampled_validation_is_exact_when_the_fanout_covers_every_neighbour():
    exact = trained(GRAPH).state.records
    sampled = trained(GRAPH, "eval.exact_up_to_edges=0", "eval.fanout=200").state.records
    assert [record["valid"] for record in exact] == [record["valid"] for record in sampled]


@pytest.mark.parametrize("batching", [(), ("sampling.fanout=all", "train.batch_size=null")])
@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_graph_with_no_edges_and_only_training_nodes_trains(name, batching):
    roles = np.full((1, 9), Part.TRAIN, np.uint8)
    graph = build_graph(
        np.empty((2, 0), int), np.eye(9, dtype=np.float32), np.arange(9) % 2, roles, for_training=False
    )
    result = trained(graph, *EVERY_MODEL[name], *batching, "csa.layers=1,2").finish()
    assert np.isfinite(result.final_loss) and result.valid is None and result.test is None
