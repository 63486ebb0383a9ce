"""One attempt at a function on a group of Ray Train workers.

`TorchTrainer.fit` runs in an actor, because nothing else can stop it: in the caller's process it takes
Ctrl-C over and exits with 0. When the actor is killed, Train's controller and workers end with it.
"""

import os
from collections import deque
from collections.abc import Callable
from typing import Any

import ray

from csa_dist.service.capacity import Plan
from csa_dist.service.nodes import on_node

TRAIN_SETTINGS = {
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "1",  # for the dashboard
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_WORKER_HEALTH_CHECK_TIMEOUT_S": "30",
}


class CannotMeetError(RuntimeError):
    """The workers could not form their group."""


@ray.remote(num_cpus=0, max_concurrency=4)
class Director:
    def __init__(self) -> None:
        self.news: deque[tuple[str, Any]] = deque()

    def fit(self, start_seconds: float, *arguments: Any) -> dict[int | None, Exception]:
        settings = TRAIN_SETTINGS | {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(start_seconds)}
        os.environ.update(settings | dict(os.environ))
        from csa_dist.service.trainer import fit  # slow to import

        return fit(ray.get_runtime_context().current_actor, *arguments)

    def tell(self, kind: str, content: Any) -> None:
        self.news.append((kind, content))

    def take(self) -> list[tuple[str, Any]]:
        return [self.news.popleft() for _ in range(len(self.news))]


def attempt(
    work: Any, plan: Plan, avoid: set[str], start_seconds: float, on_epoch: Callable[[Any], object]
) -> tuple[Any, list[Exception]]:
    """Rank 0's result, and the failures. No worker goes on the nodes to `avoid`."""
    director = on_node(Director, ray.get_runtime_context().get_node_id()).remote()
    told, ended = dict[str, Any](), False
    try:
        # In a list the work stays a reference, and only the workers import what it needs.
        failures = director.fit.remote(start_seconds, [ray.put(work)], plan, avoid)
        while not ended:
            ended = bool(ray.wait([failures], timeout=0.25)[0])
            for kind, content in ray.get(director.take.remote()):
                told[kind] = content
                for record in told.pop("epochs", ()):
                    on_epoch(record)
        return told.get("result"), [
            told.get(f"failure {rank}", seen) for rank, seen in ray.get(failures).items()
        ]
    except ray.exceptions.RayActorError as error:
        return None, [error]
    finally:
        ray.kill(director)
        if "reservation" in told:  # it would outlive a killed controller
            ray.util.remove_placement_group(told["reservation"])
