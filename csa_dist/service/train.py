"""Run a function on several workers, and again after a failure, on fewer of them if need be."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ray.exceptions import RayError
from ray.train import ControllerError, TrainingFailedError
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

from csa_dist.config.schema import ClusterConfig
from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.service.attempt import fit
from csa_dist.service.capacity import Plan, plan_workers
from csa_dist.service.nodes import ask_nodes, free_resources, live_nodes, possible_nodes
from csa_dist.service.runtime import connect
from csa_dist.service.worker import CannotMeetError, join_and_call

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")

QUEUE_SECONDS = 900
"""How long a first start waits for a busy cluster, or for the autoscaler."""
RESTART_SECONDS = 30
RESUME = "The same command resumes from the last checkpoint."


def run_workers(
    function: Callable[["torch.device"], Result],
    cluster: ClusterConfig,
    setup: Callable[[], object] | None = None,
) -> Result:
    """Call `function(device)` on each worker, inside a process group, and return rank 0's result.

    After a lost worker it is called anew, so it must resume by itself. Its result may hold no tensor.
    `setup` runs first on each worker, outside the group's time limit: the place to fetch a graph.
    """
    with connect(cluster.address):
        plan = wanted = plan_workers(cluster, possible_nodes(), "the cluster")
        if plan.room(free_resources()) < plan.workers:
            console.print(f"Waiting up to {QUEUE_SECONDS // 60} minutes for room for {plan.workers} workers.")
        silent: set[str] = set()
        failures = 0
        while True:
            try:
                attempt = partial(join_and_call, function, setup, plan, cluster.timeout_seconds)
                return fit(attempt, plan, silent, RESTART_SECONDS if failures else QUEUE_SECONDS)
            except (TrainingFailedError, RayError) as error:
                failures += 1
                cause = _retryable_cause(error, is_first=failures == 1)
                if failures > cluster.max_failures:
                    raise RunError(
                        f"{cause}, and cluster.max_failures is {cluster.max_failures}. {RESUME}"
                    ) from error
                plan, silent = _plan_for_survivors(wanted)
                if not silent and any(isinstance(each, CannotMeetError) for each in _failures(error)):
                    raise RunError(
                        f"The workers cannot reach each other; check the network between them. {RESUME}"
                    ) from error
                console.print(f"{cause}. Restarting from the last checkpoint on {plan.workers} worker(s).")


def _failures(error: Exception) -> list[BaseException]:
    if isinstance(error, ControllerError):
        return [error.controller_failure]
    return list(getattr(error, "worker_failures", {}).values()) or [error]


def _retryable_cause(error: Exception, is_first: bool) -> str:
    """Name a failure that another attempt may get past. Any other is raised."""
    failures = _failures(error)
    for failure in failures:
        if isinstance(failure, InputError | RunError | OSError):
            raise failure from None
    if is_first and isinstance(failures[0], WorkerGroupStartupTimeoutError):
        raise RunError("The cluster had no room for the workers. See `csa-dist jobs list`.") from None
    if any(type(failure).__module__.startswith("ray.") for failure in failures):
        return "A worker was lost"
    if all(isinstance(failure, RuntimeError) for failure in failures):  # as gloo, NCCL and CUDA raise
        return f"A worker failed ({str(failures[0]).partition(chr(10))[0]:.200})"
    raise error


def _plan_for_survivors(wanted: Plan) -> tuple[Plan, set[str]]:
    """As many of the wanted workers as the nodes that answer can hold, and the nodes that do not."""
    answering = ask_nodes(lambda: True)
    nodes = live_nodes()
    room = wanted.room([resources for node, resources in nodes.items() if node in answering])
    if not room:
        raise RunError(f"No node is left that can hold a worker. {RESUME}")
    return replace(wanted, workers=min(room, wanted.workers)), nodes.keys() - answering.keys()
