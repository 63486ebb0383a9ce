"""A running average of the weights: steadier than the last step's, so it is validated and kept."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from csa_dist.training.network import Network
from csa_dist.training.optimizer import FlatAdam


class Average:
    def __init__(self, network: Network, optimizer: FlatAdam, keep: float) -> None:
        """`keep` is the share that each step leaves as it was. At 0 there is no average."""
        self._keep, self._steps = keep, optimizer.state["steps"]
        stored = network.state_dict().keys()
        buffers = {
            name: each
            for name, each in network.named_buffers()
            if name in stored and each.is_floating_point()
        }
        self._live = ({"weights": optimizer.weights} | buffers) if keep else {}
        self.tensors: dict[str, Tensor] = {name: each.clone() for name, each in self._live.items()}

    @property
    def buffers(self) -> list[Tensor]:
        return [tensor for name, tensor in self.tensors.items() if name != "weights"]

    def update(self) -> None:
        """At first it forgets faster, so as not to carry the random start along."""
        if self._live:
            share = (4 / (self._steps + 3)).clamp(min=1 - self._keep)
            for name, average in self.tensors.items():
                average.lerp_(self._live[name], share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Have the network compute with the average for a while."""
        self.swap()
        try:
            yield
        finally:
            self.swap()

    @torch.no_grad()
    def swap(self) -> None:
        for name, live in self._live.items():
            held = live.clone()
            live.copy_(self.tensors[name])
            self.tensors[name].copy_(held)
