"""The workers that train one model together."""

from dataclasses import dataclass, field

import torch
import torch.distributed as dist
from torch import Tensor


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

    def first(self, text: str | None) -> str | None:
        """The text of the lowest rank that has one."""
        texts = [text] * self.size
        if self.size > 1:
            dist.all_gather_object(texts, text)
        return next(filter(None, texts), None)

    def share(self, count: int) -> slice:
        """This worker's part of `count` like things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)
