"""The one choice between working in this process and on Ray. Ray is imported only if it is needed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import torch

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.group import Group
from csa_dist.graph import Graph
from csa_dist.run.graph_source import GraphSource
from csa_dist.service.capacity import Resources, on_cluster, plan_workers, this_machine, using_threads

Result = TypeVar("Result")


class Launcher(ExitStack):
    """Once connected to a Ray, it stays so to the end of a `with` block."""

    def __init__(self, cluster: ClusterConfig) -> None:
        """Refuses at once what this machine cannot do, before a graph is downloaded for nothing."""
        super().__init__()
        self.cluster, self.is_remote = cluster, on_cluster(cluster)
        self._local = None if self.is_remote else plan_workers(cluster, *self.machines())

    @property
    def in_this_process(self) -> bool:
        return self._local is not None and self._local.workers == 1

    def connect(self) -> None:
        from csa_dist.service.runtime import connect

        self.enter_context(connect(self.cluster.address))

    def machines(self) -> tuple[Sequence[Resources], str]:
        """What there is to work on, and what to call it."""
        if not self.is_remote:
            return [this_machine()], "this machine"
        from csa_dist.service.nodes import possible_nodes

        self.connect()
        return possible_nodes(), "the cluster"

    def check(self, source: GraphSource, outputs: Sequence[str]) -> None:
        """Refuse a cluster that has no room for the workers, or whose machines do not share these places."""
        if self.is_remote:
            from csa_dist.service.sharing import check_shared

            plan_workers(self.cluster, *self.machines())
            for output in outputs:
                check_shared(output, source.locations)

    def run(self, function: Callable[[Graph, Group], Result], graph: Graph, source: GraphSource) -> Result:
        """Call `function` on every worker, and return the first one's result."""
        if self._local and self.in_this_process:
            with using_threads(self._local.threads):
                return function(graph, Group(device=torch.device("cuda" if self._local.use_gpu else "cpu")))
        from csa_dist.service.train import run_workers

        return run_workers(partial(_in_group, function, source), self.cluster, setup=source.open)


def _in_group(
    function: Callable[[Graph, Group], Result], source: GraphSource, device: torch.device
) -> Result:
    return function(source.open(), Group.joined(device))
