"""How trials share the machines at hand."""

from collections.abc import Sequence
from dataclasses import dataclass

from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import InputError
from csa_dist.service.capacity import Plan, Resources, plan_workers

EDGES_PER_THREAD = 8_000_000
"""One-thread trials make the most of the cores, but on a large graph too many at once fill the memory."""


@dataclass(frozen=True)
class Layout:
    plan: Plan  # of one trial
    at_once: int

    @property
    def cluster_keys(self) -> dict[str, int]:
        """What a configuration needs for `train` to repeat a trial's arithmetic."""
        return {"cluster.workers": self.plan.workers, "cluster.threads": self.plan.threads}

    def __str__(self) -> str:
        each = "a GPU" if self.plan.use_gpu else f"{self.plan.threads} thread(s)"
        return f"{self.at_once} at once, each on {self.plan.workers} worker(s) with {each}"


def lay_out(
    cluster: ClusterConfig, machines: Sequence[Resources], place: str, edges: int, parallel: int | None
) -> Layout:
    """Raises InputError if one trial does not fit. A trial has one worker unless `cluster` says otherwise."""
    if parallel is not None and parallel < 1:
        raise InputError(f"--parallel should be at least 1, not {parallel}.")
    cluster = cluster.model_copy(update={"workers": cluster.workers or 1})
    plan = plan_workers(cluster, machines, place)
    if not plan.use_gpu and cluster.threads is None:
        cores = int(sum(machine.get("CPU", 0) for machine in machines))
        threads = max(1, edges // EDGES_PER_THREAD, cores // (parallel * plan.workers) if parallel else 1)
        plan = plan_workers(
            cluster.model_copy(update={"threads": min(threads, plan.threads)}), machines, place
        )
    room = plan.room(machines) // plan.workers
    return Layout(plan, max(1, min(room, parallel or room)))
