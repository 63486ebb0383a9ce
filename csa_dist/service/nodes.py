"""The machines of the connected Ray: what they have, and which of them still answer."""

from collections.abc import Callable
from typing import Any, TypeVar

import ray
from ray._private.state import available_resources_per_node, state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from csa_dist.config.schema import SHARDS
from csa_dist.service.capacity import Resources

Answer = TypeVar("Answer")
ANSWER_SECONDS = 10


def live_nodes() -> dict[str, Resources]:
    """By node id. Ray takes up to a minute to notice that a node is gone; `ask_nodes` finds out sooner."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def free_resources() -> list[Resources]:
    return list(available_resources_per_node().values())


def possible_nodes() -> list[Resources]:
    """The most machines that the cluster can have: the autoscaler's limits, or else those that are there."""
    config = state.get_cluster_config()
    allowed: list[Resources] = [
        dict(group.resources)
        for group in (config.node_group_configs if config else [])
        for _ in range(group.max_count if 0 <= group.max_count < SHARDS else SHARDS)
    ]
    return max(list(live_nodes().values()), allowed, key=lambda nodes: sum(n.get("CPU", 0) for n in nodes))


def ask_nodes(question: Callable[[], Answer], seconds: float = ANSWER_SECONDS) -> dict[str, Answer]:
    """Call `question` on every node. Those that do not answer in time are left out."""
    task: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: question())
    asked = {
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(): node
        for node in live_nodes()
    }
    ready, _ = ray.wait(list(asked), num_returns=len(asked), timeout=seconds)
    answers = {}
    for reference in ready:
        try:
            answers[asked[reference]] = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError:
            continue
    return answers
