"""Norms whose results depend neither on the number of workers, nor on which nodes are predicted together."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.ops import Dropout

EPSILON = 1e-5
MOMENTUM = 0.1


@dataclass(frozen=True)
class Cohort:
    """A training step's seeds over all workers. They are the first rows of every layer."""

    shares: Tensor  # for each of this worker's: 1 over the number of all seeds, or 0 for padding
    summed: Callable[[Tensor], Tensor]  # over the workers
    statistics: dict[nn.Module, tuple[Tensor, Tensor]] = field(default_factory=dict)


class Norm(nn.Module):
    """A learned scale and shift, then ReLU, dropout and a residual. Subclasses standardise first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, cohort: Cohort | None, mask: Dropout | None, onto: Tensor | None) -> Tensor:
        return ops.scale_relu(*self.affine(x, cohort), mask, onto)

    def affine(self, x: Tensor, cohort: Cohort | None) -> tuple[Tensor, Tensor, Tensor]:
        return x, self.weight, self.bias


class LayerNorm(Norm):
    def affine(self, x: Tensor, cohort: Cohort | None) -> tuple[Tensor, Tensor, Tensor]:
        return F.layer_norm(x, x.shape[1:], eps=EPSILON), self.weight, self.bias


class BatchNorm(Norm):
    """In a step, by the statistics of the seeds' rows. Otherwise by their running means.

    Other rows would not do: which of them a worker holds depends on how many workers there are.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def affine(self, x: Tensor, cohort: Cohort | None) -> tuple[Tensor, Tensor, Tensor]:
        if cohort is None:
            return x, *self._scale_and_shift(self.running_mean, self.running_var)
        if self not in cohort.statistics:  # CSA's branches come later, and keep the forward pass's
            x, mean, variance = ops.mean_and_variance(x, cohort.shares, cohort.summed)
            cohort.statistics[self] = self._scale_and_shift(mean, variance)
            self.running_mean.lerp_(mean.detach(), MOMENTUM)
            self.running_var.lerp_(variance.detach(), MOMENTUM)
        return x, *cohort.statistics[self]

    def _scale_and_shift(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.weight * (variance + EPSILON).rsqrt()
        return scale, torch.addcmul(self.bias, mean, scale, value=-1)


NORMS: dict[str, type[Norm]] = {"batch": BatchNorm, "layer": LayerNorm, "none": Norm}
