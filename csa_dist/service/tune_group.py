"""Trials on several workers: one Ray Train group takes trial after trial, as each new one costs 20 s.

The workers wait between reports, so stopping a trial early interrupts nothing and leaks no reservation.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ray.train.collective import broadcast_from_rank_zero
from ray.util.queue import Empty, Queue

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.group import Group
from csa_dist.run.graph_source import GraphSource
from csa_dist.search.trial import Runner, Trial
from csa_dist.service.train import run_workers

CLOSE = "close"


class GroupRunner:
    """Runner's twin, whose work is done by a group."""

    def __init__(self, source: GraphSource, cluster: ClusterConfig, rungs: list[int]) -> None:
        orders, reports = Queue(actor_options={"num_cpus": 0}), Queue(actor_options={"num_cpus": 0})
        self._orders, self._reports = orders, reports

        def serve(group: Group, _: object) -> None:
            runner = Runner(source.open(), group, rungs)
            while (order := broadcast_from_rank_zero(orders.get() if group.leads else None)) != CLOSE:
                report = runner.advance(order)
                if group.leads:
                    reports.put(report)

        once = cluster.model_copy(update={"max_failures": 0})  # Tune retries the trial, from its start
        self._group = ThreadPoolExecutor(1).submit(run_workers, serve, once, source.open)

    def advance(self, start: Trial | None) -> Trial:
        self._orders.put(start)
        while True:
            with suppress(Empty):
                return self._reports.get(timeout=0.5)
            if self._group.done():
                self._group.result()

    def close(self) -> None:
        self._orders.put(CLOSE)
        self._group.exception()  # waits for the end
