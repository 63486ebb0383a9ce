"""How many workers fit on the machines at hand, and what each gets. Imports no Ray."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from csa_dist.config.schema import SHARDS, ClusterConfig
from csa_dist.errors import InputError

Resources = Mapping[str, float]
"""One machine's amounts, under Ray's names: CPU and GPU."""
QUEUE_SECONDS = 900  # how long to wait for other jobs, or for the autoscaler
RENDEZVOUS = "CSA_DIST_RENDEZVOUS"  # the folder where an embedded Ray's workers meet


@dataclass(frozen=True)
class Plan:
    workers: int
    threads: int
    use_gpu: bool
    cpus: float
    """What each worker reserves: less than its threads where workers share cores."""

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": 1} if self.use_gpu else {"CPU": self.cpus}

    def room(self, machines: Sequence[Resources]) -> int:
        """How many such workers the machines hold."""
        return sum(
            min(int(machine.get(name, 0) / amount + 1e-6) for name, amount in self.resources.items())
            for machine in machines
        )


def in_job() -> bool:
    """Whether this process is the driver of a job that was submitted to a cluster."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def on_cluster(cluster: ClusterConfig) -> bool:
    return cluster.address is not None or in_job()


def plan_workers(cluster: ClusterConfig, machines: Sequence[Resources], place: str) -> Plan:
    """Fill in what `cluster` leaves open. Raises InputError if it asks for more than `place` has."""
    gpus = int(sum(machine.get("GPU", 0) for machine in machines))
    if cluster.device == "cuda" and not gpus:
        raise InputError(f"cluster.device is cuda, but {place} has no GPU that torch can use.")
    if gpus and cluster.device != "cpu":
        return _plan_on_gpus(cluster, [machine for machine in machines if machine.get("GPU")], gpus, place)
    return _plan_on_cores(cluster, [int(machine.get("CPU", 0)) for machine in machines], place)


def _plan_on_gpus(cluster: ClusterConfig, machines: Sequence[Resources], gpus: int, place: str) -> Plan:
    workers = cluster.workers or min(gpus, SHARDS)
    if workers > gpus:
        raise InputError(
            f"cluster.workers is {workers}, but {place} has {gpus} GPU(s) and each worker needs one. "
            "Lower it, or set cluster.device=cpu."
        )
    share = min(machine["CPU"] / machine["GPU"] for machine in machines)
    threads = cluster.threads or max(1, int(share))
    return Plan(workers, threads, use_gpu=True, cpus=_round_down(min(threads, share)))


def _plan_on_cores(cluster: ClusterConfig, cores: Sequence[int], place: str) -> Plan:
    workers, total = cluster.workers or 1, sum(cores)
    if not total:
        raise InputError(f"There is no core for a worker on {place}. Add a worker node.")
    if workers <= total:
        share = max(n for n in range(1, max(cores) + 1) if sum(count // n for count in cores) >= workers)
        threads = cluster.threads or share
        return Plan(workers, threads, use_gpu=False, cpus=min(threads, share))
    if cluster.threads is None:
        raise InputError(
            f"cluster.workers is {workers}, but {place} has {total} core(s). "
            "Lower it, or add cluster.threads=1 to let workers share cores."
        )
    return Plan(workers, cluster.threads, use_gpu=False, cpus=_round_down(1 / math.ceil(workers / total)))


def _round_down(cpus: float) -> float:
    """Ray takes whole CPUs, or a fraction of one."""
    return int(cpus) or math.floor(cpus * 1000) / 1000
