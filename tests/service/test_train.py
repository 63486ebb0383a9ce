import itertools
import os
import re
import signal

import numba
import psutil
import pytest
import ray
import torch
import torch.distributed as dist

from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import InputError, RunError
from csa_dist.service.runtime import connect
from csa_dist.service.train import run_workers
from tests.waiting import wait_for

pytestmark = pytest.mark.ray
TWO = ClusterConfig(workers=2, threads=1)


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    before = dict(os.environ)
    with connect(None):
        yield
        assert ray.is_initialized(), "an inner connect must leave the outer one alone"
    assert not ray.is_initialized()
    assert not {name for name in os.environ.keys() - before.keys() if re.match("RAY|GLOO|NCCL|CSA", name)}


def test_a_killed_worker_restarts_the_group(tmp_path):
    marker = tmp_path / "killed"

    def add_ranks(group, report):
        if dist.get_rank() == 1 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        total = torch.tensor(dist.get_rank() + 1, device=group.device)
        dist.all_reduce(total)
        return dist.get_rank(), total.item(), torch.get_num_threads(), numba.get_num_threads()

    assert run_workers(add_ranks, TWO) == (0, 3, 1, 1)
    assert marker.exists()


def test_bad_input_on_one_worker_arrives_as_itself_and_is_not_retried(tmp_path):
    def refuse(group, report):
        if dist.get_rank() == 1:
            (tmp_path / str(os.getpid())).touch()
            raise InputError("no such column")
        dist.barrier()

    with pytest.raises(InputError, match=r"^no such column$"):
        run_workers(refuse, TWO)
    assert len(list(tmp_path.iterdir())) == 1


def test_failures_are_limited():
    def die(group, report):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(RunError, match=r"worker was lost.*max_failures is 0"):
        run_workers(die, ClusterConfig(workers=1, max_failures=0))


def test_epochs_reach_the_caller_through_trains_reports_and_its_error_stops_the_workers(tmp_path):
    def count_for_ever(group, report):
        (tmp_path / str(os.getpid())).touch()
        for epoch in itertools.count(1):
            report({"epoch": epoch, "step": epoch, "loss": 1 / epoch})

    def on_epoch(record):
        told.append(record["epoch"])
        if len(told) == 100:
            raise ZeroDivisionError

    told = []
    with pytest.raises(ZeroDivisionError):
        run_workers(count_for_ever, TWO, on_epoch=on_epoch)
    assert told == list(range(1, 101))
    wait_for(lambda: not any(psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir()))
    wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], seconds=20)
