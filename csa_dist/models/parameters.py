"""Parameters that several models are made of, initialised as PyG's are."""

import math

import torch
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.models.order import Map


def glorot(shape: tuple[int, ...], fans: int) -> nn.Parameter:
    """Glorot's uniform initialisation; `fans` is the fan-in plus the fan-out."""
    bound = math.sqrt(6 / fans)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class HeadsLinear(Linear):
    """[rows, in] -> [rows, heads, width]."""

    def __init__(
        self, in_width: int, heads: int, width: int, bias: bool = True, use_glorot: bool = False
    ) -> None:
        super().__init__(in_width, heads * width, bias)
        self.split = heads, width
        if use_glorot:
            nn.init.xavier_uniform_(self.weight)

    @property
    def map(self) -> Map:
        return Map(self.weight.unflatten(0, self.split), self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).unflatten(1, self.split)
