from dataclasses import replace

import pytest

from csa_dist.config import load_config
from csa_dist.devices.group import Group
from csa_dist.devices.memory import GIB, Needs
from csa_dist.devices.placement import RESERVE, choose_placement, taken_by
from csa_dist.graph import synthetic_graph
from csa_dist.training.network import Network

GRAPH = synthetic_graph(3000, features=100, mean_degree=20)


def placed(*overrides, free=40 * GIB, workers=1, **options):
    config = load_config("products-gat", overrides)
    return choose_placement(config, GRAPH, Network(config, GRAPH).model, Group(size=workers), free, **options)


def test_with_room_all_is_on_the_gpu_and_captured():
    placement = placed()
    assert (placement.on_host, placement.captured, placement.precision) == (set(), True, "bf16")
    assert "features (0.00 GiB) on the GPU" in placement.summary


def test_what_does_not_fit_beside_a_step_stays_on_the_host():
    config = load_config("products-gat")
    taken = RESERVE + taken_by(Needs.of(config, GRAPH, Network(config, GRAPH).model, 1, padded=True))
    placement = placed(free=taken + GRAPH.features.nbytes)
    assert (placement.on_host, placement.captured) == ({"features"}, True)
    assert "features (0.00 GiB) in pinned host memory" in placement.summary
    assert placed(free=taken).on_host == {"graph", "features", "history"}


def test_the_limit_on_memory_is_kept():
    assert placed("cluster.gpu_memory_gib=0", "csa.scheme=none").on_host == {"graph", "features"}


@pytest.mark.parametrize("override", ["sampling.fanout=all", "sampling.fanout=1024", "model.layers=8"])
def test_steps_are_not_padded_beyond_reason(override):
    placement = placed(override)
    assert (placement.fixed_shapes, placement.captured, placement.on_host) == (False, False, set())


def test_workers_that_choose_differently_still_stop_at_the_same_steps():
    small, large = placed(free=3 * GIB), placed()
    assert not small.fixed_shapes
    assert small.steps_ahead == large.steps_ahead


def test_capture_can_be_turned_off_and_old_gpus_use_fp32():
    assert placed("cluster.cuda_graphs=false", has_bf16=False) == replace(
        placed(), captured=False, precision="fp32", short_features=False
    )


@pytest.mark.parametrize("workers", [8, 16])
def test_the_large_recipe_is_captured_on_a100s(workers):
    config = load_config("products-gat-large")
    graph = synthetic_graph(2 * config.train.batch_size + 100, features=100, classes=47, mean_degree=2)
    placement = choose_placement(config, graph, Network(config, graph).model, Group(size=workers), 39 * GIB)
    assert (placement.captured, placement.on_host) == (True, set())
