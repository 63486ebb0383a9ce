"""Whole steps through the GPU's code: padded blocks, interpreted kernels and a simulated CUDA graph."""

import gc
from weakref import ref

import numpy as np
import pytest
import torch

from csa_dist import ops
from csa_dist.csa.supervision import Supervision
from csa_dist.devices.group import Group
from csa_dist.devices.placement import Placement
from csa_dist.devices.precision import computing_in
from csa_dist.models import MODELS
from csa_dist.ops.audit import auditing
from csa_dist.ops.backend import wrapping_kernels
from csa_dist.ops.check import relative_error
from csa_dist.prediction.predictor import Predictor
from csa_dist.training.gpu.self_check import check_training
from csa_dist.training.loop import Trainer
from tests.examples import CPU, EVERY_MODEL, awkward_graph, first_seeds, tiny_config, with_edge_columns

pytest.importorskip("triton")
from tests.training.gpu.simulated import HostRead, no_host_reads

GRAPH = with_edge_columns(awkward_graph(nodes=41))
CAPTURED = Placement(fixed_shapes=True, captured=True, steps_ahead=4)
TWO_LAYERS = ("model.layers=2", "sampling.fanout=3,2", "train.batch_size=13")


def errors_against_cpu(config, placement, steps=3):
    found = check_training(config, GRAPH, CPU, placement, "gpu", against="cpu", steps=steps)
    return {comparison.name: comparison.error for comparison in found}


def test_every_model_is_covered():
    assert set(EVERY_MODEL) == set(MODELS)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_captured_steps_with_history_match_the_cpu(cuda, name):
    errors = errors_against_cpu(tiny_config(*EVERY_MODEL[name], *TWO_LAYERS, "csa.layers=1,2"), CAPTURED)
    assert cuda["replays"] >= 1
    assert errors.pop(f"{name}, history in fp32") < 1e-3  # it is stored in fp16
    assert all(error < 1e-4 for error in errors.values()), errors


@pytest.mark.parametrize("scheme", ["random", "identity"])
def test_other_schemes_match_the_cpu(cuda, scheme):
    config = tiny_config(*TWO_LAYERS, f"csa.scheme={scheme}", "model.attention_dropout=0.2")
    errors = errors_against_cpu(config, CAPTURED, steps=2)
    assert all(error < 1e-4 for error in errors.values()), errors


def test_prefetched_features_match_the_cpu(cuda):
    on_host = Placement(fixed_shapes=True, captured=True, on_host=frozenset({"graph", "features", "history"}))
    config = tiny_config(*TWO_LAYERS, "model.input_dropout=0.2")
    assert first_seeds(Trainer(config, GRAPH, placement=on_host)).fetched.shape == (12 * 4 * 3, 13)
    errors = errors_against_cpu(config, on_host)
    assert errors.pop("gat, history in fp32") < 1e-3
    assert all(error < 1e-4 for error in errors.values()), errors


def test_full_batches_match_the_cpu(cuda):
    config = tiny_config("model.layers=2", "sampling.fanout=all", "train.batch_size=null")
    errors = errors_against_cpu(config, Placement(), steps=2)
    assert errors.pop("gat, history in fp32") < 1e-3
    assert all(error < 1e-4 for error in errors.values()), errors


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_bf16_step_reads_nothing_on_the_host_and_stays_near_the_cpu(cuda, name):
    # Among a few seeds, one ReLU that rounding moves across zero is much of the gradient.
    config = tiny_config(*EVERY_MODEL[name], *TWO_LAYERS, "train.batch_size=50")
    graph = with_edge_columns(awkward_graph())
    on_cpu, on_gpu = Trainer(config, graph), Trainer(config, graph, placement=Placement("bf16", True))
    expected, _ = on_cpu.step.gradient(next(on_cpu.feed.epoch_from(on_cpu.state.step)))
    batch = next(on_gpu.feed.epoch_from(on_gpu.state.step))
    # A tensor made without naming its device, which a GPU would find on the CPU, lands on "meta" and fails.
    with ops.using_backend("gpu"), no_host_reads(), torch.device("meta"):
        gradient, _ = on_gpu.step.gradient(batch)
        on_gpu.step.optimizer.step(gradient)
    assert gradient.dtype == torch.float32
    assert 1e-4 < relative_error(gradient, expected) < 0.1


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_each_kernel_of_a_bf16_step_is_within_one_rounding(cuda, name):
    short = Placement("bf16", True, short_features=name.startswith("gat"))
    trainer = Trainer(tiny_config(*EVERY_MODEL[name], *TWO_LAYERS), GRAPH, placement=short)
    with ops.using_backend("gpu"), auditing(CPU) as errors:
        trainer.step(first_seeds(trainer))
    assert 1e-4 < max(errors.values()) < 1e-2, errors


def test_bf16_keeps_an_effect_that_is_smaller_than_its_rounding(cuda, monkeypatch):
    """Attention is nearly even, so h and h' differ by a thousandth."""
    effects, effect = [], Supervision.effect
    monkeypatch.setattr(Supervision, "effect", lambda *given: effects.append(effect(*given)) or effects[-1])
    gradients = []
    for precision in ("fp32", "bf16"):
        trainer = Trainer(
            tiny_config(*TWO_LAYERS, "csa.scheme=dummy"), GRAPH, placement=Placement(precision, True)
        )
        layer, probe = trainer.network.model.layers[0], trainer.network.supervision.probes["0"].weight
        layer.source_vector.data *= 1e-3
        layer.destination_vector.data *= 1e-3
        with ops.using_backend("gpu"):
            gradients.append(trainer.step.gradient(first_seeds(trainer))[0][-probe.numel() :])
    assert relative_error(effects[1], effects[0]) < 0.02 and relative_error(*gradients[::-1]) < 0.02


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_finished_trainer_frees_its_graph_and_its_capture_at_once(cuda, name):
    trainer = Trainer(
        tiny_config(*EVERY_MODEL[name], *TWO_LAYERS, "train.epochs=2"), GRAPH, placement=CAPTURED
    )
    with ops.using_backend("reference"):
        list(trainer.run())
        trainer.finish()
    held = [ref(each) for each in (trainer.data.topology, trainer.step._captured, trainer.network.model)]
    gc.disable()
    try:
        del trainer
        assert [each() for each in held] == [None] * 3
    finally:
        gc.enable()


def test_inference_is_in_fp32_whatever_the_process_allows():
    trainer, seen = Trainer(tiny_config("eval.exact_up_to_edges=0"), GRAPH), set()

    def spy(name, kernel, *given):
        if name == "linear":
            seen.add((torch.backends.cuda.matmul.allow_tf32, torch.is_autocast_enabled("cpu")))
        return kernel(*given)

    with computing_in("tf32", CPU), torch.autocast("cpu"), wrapping_kernels(spy):
        trainer.evaluator.validate()
        Predictor(trainer.network.model, trainer.data, np.arange(9), Group(), set()).outputs(np.arange(9))
    assert seen == {(False, False)}


@pytest.mark.parametrize(
    "read",
    [
        float,
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        torch.nonzero,
        lambda x: x[x > 0],
        lambda x: x + torch.tensor([1]),
    ],
)
def test_a_host_read_is_noticed(read):
    x = torch.ones(1)
    with pytest.raises(HostRead), no_host_reads():
        read(x)


def test_a_step_without_padding_is_noticed_to_read_on_the_host():
    trainer = Trainer(tiny_config(), GRAPH)
    batch = next(trainer.feed.epoch_from(trainer.state.step))
    with pytest.raises(HostRead), ops.using_backend("gpu"), no_host_reads():
        trainer.step(batch)


def test_a_whole_run_matches_the_cpu_and_captures_again_when_shapes_grow(cuda):
    config = tiny_config("train.batch_size=5", "train.epochs=3", "csa.layers=1,2")
    on_cpu, on_gpu = Trainer(config, GRAPH), Trainer(config, GRAPH, placement=CAPTURED)
    list(on_cpu.run())
    stops = []
    with ops.using_backend("reference"):
        for record in on_gpu.run():
            stops.append(on_gpu.state.step)
            if record and record["epoch"] == 1:
                on_gpu.feed.padding.capacity += 7
    each, last = on_gpu.schedule.steps_per_epoch, on_gpu.planned_steps
    assert stops == [step for step in range(1, last + 1) if step % 4 == 0 or step % each == 0]
    assert cuda["captures"] >= 2
    assert cuda["captures"] + cuda["replays"] == last
    for expected, found in zip(on_cpu.state.records, on_gpu.state.records, strict=True):
        for figure in ("loss", "csa_loss", "history_coverage", "history_age", "valid"):
            assert found[figure] == pytest.approx(expected[figure], rel=1e-4)


def test_padded_workers_sum_to_one_worker(cuda):
    """Of 64 workers, most have only padding in a step, and many have no node at all."""
    config = tiny_config("train.batch_size=5")
    whole = Trainer(config, GRAPH)
    total = 0
    with ops.using_backend("reference"):
        for rank in range(64):
            trainer = Trainer(config, GRAPH, Group(rank, 64), Placement(fixed_shapes=True))
            total += trainer.step.message(next(trainer.feed.epoch_from(trainer.state.step)))
    assert relative_error(total, whole.step.message(next(whole.feed.epoch_from(whole.state.step)))) < 1e-5
