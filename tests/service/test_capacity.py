import pytest
from hypothesis import given
from hypothesis import strategies as st

from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import InputError
from csa_dist.service.capacity import plan_workers

A100_NODE = {"CPU": 96, "GPU": 8}


def plan(machines, **keys):
    return plan_workers(ClusterConfig(**keys), machines, "here")


def test_one_worker_with_every_core_by_default():
    chosen = plan([{"CPU": 8}])
    assert (chosen.workers, chosen.threads, chosen.use_gpu) == (1, 8, False)


def test_a_worker_for_every_gpu_by_default():
    chosen = plan([{"CPU": 0}, A100_NODE, A100_NODE])
    assert (chosen.workers, chosen.threads, chosen.resources) == (16, 12, {"CPU": 12, "GPU": 1})
    assert not plan([A100_NODE], device="cpu").use_gpu


@pytest.mark.parametrize(
    ("machine", "keys", "message"),
    [
        ({"CPU": 2}, {"workers": 3}, "has 2 core"),
        ({"CPU": 2}, {"device": "cuda"}, "no GPU"),
        (A100_NODE, {"workers": 9}, "has 8 GPU"),
        ({"CPU": 0}, {}, "no core"),
    ],
)
def test_more_than_exists_is_refused(machine, keys, message):
    with pytest.raises(InputError, match=message):
        plan([machine], **keys)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 64), st.integers(1, 4))
def test_every_plan_fits(cores, workers, threads):
    machines = [{"CPU": count} for count in cores]
    chosen = plan(machines, workers=workers, threads=threads if workers > sum(cores) else None)
    assert chosen.room(machines) >= chosen.workers == workers
