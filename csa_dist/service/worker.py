"""What runs inside each Ray Train worker: forming the group, then the caller's function.

Train's own way to form it listens on every interface, even for an embedded Ray. It also leaves Gloo to go
by the host's name, which often resolves to 127.0.1.1, and has one time limit for meeting and for steps.
"""

import os
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psutil
import ray.train
import torch
import torch.distributed as dist
from ray.train.collective import barrier, broadcast_from_rank_zero
from ray.train.torch import get_device

from csa_dist.devices.group import Group
from csa_dist.devices.local import checked_device, use_threads
from csa_dist.service.attempt import CannotMeetError
from csa_dist.service.capacity import RENDEZVOUS, Plan
from csa_dist.training.state import EpochRecord, scalars

MEETING_TIMEOUT = timedelta(seconds=15)
REPORT_SECONDS = 1


class _Reporter:
    """A report waits for Train's next poll, so epochs that come quicker share one, under `epochs`."""

    def __init__(self, group: Group) -> None:
        self.group, self.epochs, self.sent = group, list[EpochRecord](), time.monotonic()

    def __call__(self, record: EpochRecord) -> None:
        self.epochs.append(dict(record))
        if self.group.any(time.monotonic() - self.sent > REPORT_SECONDS):
            self.send()

    def send(self) -> None:
        if self.epochs:
            latest = self.epochs[-1]
            ray.train.report(scalars(latest) | {"epoch": latest["epoch"], "epochs": self.epochs})
        self.epochs, self.sent = [], time.monotonic()


def join_and_call(plan: Plan, function: Callable[..., Any], setup: Any, timeout: float) -> Any:
    use_threads(plan.threads)
    checked_device(plan.use_gpu)
    if setup:
        setup()
    barrier()  # Ray's, with no time limit: machines differ in how long they take to get here
    reporter = _Reporter(group := _join_group(get_device(), timedelta(seconds=timeout)))
    result = function(group, reporter)
    reporter.send()
    return result


def _join_group(device: torch.device, timeout: timedelta) -> Group:
    context, host = ray.train.get_context(), ray.util.get_node_ip_address()
    rank, size, on_gpu = context.get_world_rank(), context.get_world_size(), device.type == "cuda"
    for interface, addresses in psutil.net_if_addrs().items():
        if any(entry.address == host for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    try:
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpu else "gloo",
            store=_meeting_place(host, rank, size),
            rank=rank,
            world_size=size,
            timeout=timeout,
            device_id=device if on_gpu else None,
        )
        (group := Group.joined(device)).any(False)  # NCCL makes its connections only when first used
    except RuntimeError as error:
        raise CannotMeetError(f"Worker {rank} on {host}: {error}") from error
    return group


def _meeting_place(host: str, rank: int, size: int) -> dist.Store:
    if folder := os.environ.get(RENDEZVOUS):
        return dist.FileStore(broadcast_from_rank_zero(f"{folder}/{uuid.uuid4().hex}"), size)
    if rank > 0:
        host, port = broadcast_from_rank_zero(None)
        return dist.TCPStore(host, port, size, timeout=MEETING_TIMEOUT)
    store = dist.TCPStore(host, 0, size, is_master=True, timeout=MEETING_TIMEOUT, wait_for_workers=False)
    broadcast_from_rank_zero((host, store.port))
    return store
