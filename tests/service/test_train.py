import os
import signal

import numba
import pytest
import ray
import torch
import torch.distributed as dist

from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import InputError, RunError
from csa_dist.service.runtime import connect
from csa_dist.service.train import run_workers

pytestmark = pytest.mark.ray
TWO = ClusterConfig(workers=2, threads=1)


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    before = dict(os.environ)
    with connect(None):
        yield
        assert ray.is_initialized(), "an inner connect must leave the outer one alone"
    assert not ray.is_initialized()
    assert os.environ.keys() == before.keys()


def test_a_killed_worker_restarts_the_group(tmp_path):
    marker = tmp_path / "killed"

    def add_ranks(device):
        if dist.get_rank() == 1 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        total = torch.tensor(dist.get_rank() + 1, device=device)
        dist.all_reduce(total)
        return dist.get_rank(), total.item(), torch.get_num_threads(), numba.get_num_threads()

    assert run_workers(add_ranks, TWO) == (0, 3, 1, 1)
    assert marker.exists()


def test_bad_input_on_one_worker_arrives_as_itself_and_is_not_retried(tmp_path):
    def refuse(device):
        if dist.get_rank() == 1:
            (tmp_path / str(os.getpid())).touch()
            raise InputError("no such column")
        dist.barrier()

    with pytest.raises(InputError, match=r"^no such column$"):
        run_workers(refuse, TWO)
    assert len(list(tmp_path.iterdir())) == 1


def test_failures_are_limited():
    def die(device):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(RunError, match=r"worker was lost.*max_failures is 0"):
        run_workers(die, ClusterConfig(workers=1, max_failures=0))
