"""What runs inside each Ray Train worker: joining the process group, then the caller's function."""

import os
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import psutil
import ray
import ray.train
from ray.train.collective import barrier, broadcast_from_rank_zero

from csa_dist.service.capacity import Plan, use_threads
from csa_dist.service.embedded import rendezvous_folder

if TYPE_CHECKING:
    import torch

MEETING_TIMEOUT = timedelta(seconds=15)


class CannotMeetError(RuntimeError):
    """The workers are all alive, yet cannot reach each other."""


def join_and_call(
    function: Callable[["torch.device"], Any], setup: Callable[[], object] | None, plan: Plan, timeout: float
) -> Any:
    import torch
    import torch.distributed as dist

    use_threads(plan.threads)
    device = torch.device("cpu")
    if plan.use_gpu:
        visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        device = torch.device("cuda", visible.index(str(ray.get_gpu_ids()[0])))
        torch.cuda.set_device(device)
    if setup:
        setup()
    barrier()  # Ray's, with no time limit: machines differ in how long they take to get here
    _join_group(device, timedelta(seconds=timeout))
    result = function(device)
    return result if dist.get_rank() == 0 else None


def _join_group(device: "torch.device", timeout: timedelta) -> None:
    import torch.distributed as dist

    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    _use_ray_interface()
    on_gpu = device.type == "cuda"
    try:
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpu else "gloo",
            store=_meeting_place(rank, size),
            rank=rank,
            world_size=size,
            timeout=timeout,
            device_id=device if on_gpu else None,
        )
    except RuntimeError as error:
        raise CannotMeetError(str(error)) from error


def _meeting_place(rank: int, size: int) -> "torch.distributed.Store":
    import torch.distributed as dist

    if folder := rendezvous_folder():  # a TCPStore would listen on every interface
        return dist.FileStore(broadcast_from_rank_zero(str(folder / uuid.uuid4().hex)), size)
    if rank > 0:
        host, port = broadcast_from_rank_zero(None)
        return dist.TCPStore(host, port, size, timeout=MEETING_TIMEOUT)
    host = ray.util.get_node_ip_address()
    store = dist.TCPStore(host, 0, size, is_master=True, timeout=MEETING_TIMEOUT, wait_for_workers=False)
    broadcast_from_rank_zero((host, store.port))
    return store


def _use_ray_interface() -> None:
    """Gloo goes by the host's name, which often resolves to loopback or to nothing."""
    own = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(entry.address == own for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
