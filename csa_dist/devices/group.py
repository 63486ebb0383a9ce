"""The workers that train one model together."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

START_TIME = timedelta(minutes=15)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Group:
    """One worker's view. Every worker must make the same calls in the same order."""

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @classmethod
    def joined(cls, device: torch.device) -> "Group":
        """The process group that this process is already a member of."""
        return cls(dist.get_rank(), dist.get_world_size(), device)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sum_(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def broadcast_(self, tensor: Tensor, owner: int) -> None:
        if self.size > 1 and tensor.numel():
            dist.broadcast(tensor, owner)

    def any(self, flag: bool) -> bool:
        return flag if self.size == 1 else bool(self.sum_(torch.tensor([float(flag)], device=self.device)))

    def first(self, value: Value | None) -> Value | None:
        """The value of the lowest rank that has one."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return next(filter(None, values), None)

    def wait_for_all(self) -> None:
        """A barrier for the slow start of a run on GPUs, for which the usual time limit is too short."""
        if self.size > 1 and self.device.type == "cuda":
            options = dist.AllreduceOptions()
            options.timeout = START_TIME
            dist.group.WORLD.allreduce([torch.zeros(1)], options).wait()  # type: ignore[union-attr]

    def share(self, count: int) -> slice:
        """This worker's part of `count` like things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)
