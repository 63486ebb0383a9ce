"""The guard at the start of a GPU run, with the reference standing in for a sound or a faulty GPU."""

from types import SimpleNamespace

import pytest
import torch

from csa_dist.config import load_config
from csa_dist.devices.group import Group
from csa_dist.devices.memory import GIB
from csa_dist.devices.placement import Placement
from csa_dist.errors import RunError
from csa_dist.ops import backend, reference
from csa_dist.training.gpu import start
from csa_dist.training.gpu.self_check import small_config
from csa_dist.training.network import Network
from tests.examples import CPU, EVERY_MODEL, awkward_graph, tiny_config

GRAPH = awkward_graph()


@pytest.fixture
def kernels(cuda, monkeypatch):
    """The kernels that the guard will take for the GPU's."""
    stand_in, load = SimpleNamespace(**vars(reference)), backend._load
    monkeypatch.setattr(backend, "_load", lambda name: stand_in if name == "gpu" else load(name))
    monkeypatch.setattr(start, "free_bytes", lambda device: 40 * GIB)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "The GPU")
    start._problem.cache_clear()
    return stand_in


def guarded(*overrides):
    config = tiny_config("train.gpu_precision=fp32", *overrides)
    return start._checked_on_gpu(config, GRAPH, Network(config, GRAPH).model, Group(device=CPU))


def test_a_cpu_run_is_not_checked():
    assert start.checked_placement(None, None, None, Group()) == Placement()


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_sound_gpu_passes_after_a_replayed_step(kernels, cuda, name):
    assert guarded(*EVERY_MODEL[name]).summary.startswith("The GPU passed its check. With 40.0 GiB free")
    assert cuda["replays"] >= 2


def test_a_search_checks_once_for_trials_that_run_the_same_kernels(kernels, cuda):
    guarded()
    before = dict(cuda)
    guarded("train.learning_rate=0.1", "model.dropout=0.6", "csa.weight=2", "train.seed=5")
    assert cuda == before


def test_a_wrong_kernel_stops_the_run(kernels):
    kernels.softmax_backward = lambda *arguments: 1.01 * reference.softmax_backward(*arguments)
    with pytest.raises(RunError, match=r"(?s)softmax, all edges: relative error 1.0e-02.*csa-dist doctor"):
        guarded()


def test_a_stale_replay_stops_the_run(kernels, monkeypatch):
    monkeypatch.setattr("tests.training.gpu.simulated.Graph.replay", lambda self: None)
    with pytest.raises(RunError, match="gat, losses"):
        guarded()


def test_a_kernel_that_cannot_be_built_stops_the_run(kernels):
    def fail(*arguments):
        raise RuntimeError("Failed to find C compiler")

    kernels.sample = fail
    with pytest.raises(RunError, match="C compiler"):
        guarded()


def test_the_check_of_a_huge_model_is_small():
    config = load_config(
        "demo", ["model.layers=9", "model.width=4096", "csa.layers=1,5,9", "csa.weight=1,2,3"]
    )
    small = small_config(config)
    assert (small.model.layers, small.model.width, small.csa.layers) == (3, 256, [1, 3])
