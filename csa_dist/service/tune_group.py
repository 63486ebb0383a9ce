"""Trials on several workers: a Ray Train group that stays up and takes one trial after another.

The workers wait between reports, so stopping a trial early interrupts nothing and leaks no reservation.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import ray
import torch

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.group import Group
from csa_dist.run.graph_source import GraphSource
from csa_dist.search.trial import Runner, Trial
from csa_dist.service.train import run_workers

CLOSE = "close"


class Mailbox:
    def __init__(self, workers: int) -> None:
        self.orders: list[asyncio.Queue[Any]] = [asyncio.Queue() for _ in range(workers)]
        self.reports: asyncio.Queue[Trial] = asyncio.Queue()

    async def tell(self, order: Any) -> None:
        for queue in self.orders:
            queue.put_nowait(order)

    async def ask(self, order: Trial | None) -> Trial:
        await self.tell(order)
        return await self.reports.get()

    async def next_order(self, rank: int, report: Trial | None) -> Any:
        if report:
            self.reports.put_nowait(report)
        return await self.orders[rank].get()


class GroupRunner:
    """Runner's twin, whose work is done by a group."""

    def __init__(self, source: GraphSource, cluster: ClusterConfig, rungs: list[int]) -> None:
        self._mailbox = ray.remote(num_cpus=0)(Mailbox).remote(cluster.workers)
        self._pool = ThreadPoolExecutor(1)
        self._group = self._pool.submit(
            run_workers,
            partial(_serve, self._mailbox, source, rungs),
            cluster.model_copy(update={"max_failures": 0}),  # Tune retries the trial, from its start
            source.open,
        )

    def advance(self, start: Trial | None) -> Trial:
        report = self._mailbox.ask.remote(start)
        while not ray.wait([report], timeout=0.5)[0]:
            if self._group.done():
                self._group.result()
        return ray.get(report)

    def close(self) -> None:
        self._mailbox.tell.remote(CLOSE)
        self._pool.shutdown()
        ray.kill(self._mailbox)


def _serve(mailbox: Any, source: GraphSource, rungs: list[int], device: torch.device) -> None:
    group, report = Group.joined(device), None
    runner = Runner(source.open(), group, rungs)
    while (order := ray.get(mailbox.next_order.remote(group.rank, report if group.leads else None))) != CLOSE:
        report = runner.advance(order)
