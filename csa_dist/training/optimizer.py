"""Adam over one flat array of all parameters: one all-reduce and one fused update for each step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam  # the Optimizer class would import torch's compiler, which takes seconds

from csa_dist.config.schema import TrainConfig

FLOOR = 0.01
"""The share of the learning rate that is left after its decay."""


class FlatAdam:
    def __init__(self, parameters: Iterable[nn.Parameter], config: TrainConfig) -> None:
        self.parameters, self.config = [each for each in parameters if each.requires_grad], config
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, self.unflatten(self.weights), strict=True):
            parameter.data = view
        self.state = {
            "mean": torch.zeros_like(self.weights),
            "square": torch.zeros_like(self.weights),
            "steps": self.weights.new_zeros(()),
        }

    def unflatten(self, flat: Tensor) -> Sequence[Tensor]:
        pieces = flat.split([parameter.numel() for parameter in self.parameters])
        return [piece.view_as(parameter) for piece, parameter in zip(pieces, self.parameters, strict=True)]

    @property
    def is_finite(self) -> bool:
        return bool(torch.isfinite(self.weights).all() and torch.isfinite(self.state["square"]).all())

    def learning_rate(self) -> Tensor | float:
        """A straight rise, and then half a cosine's fall. It is computed where the count of steps is."""
        config, taken = self.config, self.state["steps"]
        rate: Tensor | float = config.learning_rate
        if config.warmup_steps:
            rate = rate * ((taken + 1) / config.warmup_steps).clamp(max=1)
        if config.decay_steps:
            fallen = ((taken - config.warmup_steps) / config.decay_steps).clamp(0, 1)
            rate = rate * (FLOOR + (1 - FLOOR) * (1 + torch.cos(torch.pi * fallen)) / 2)
        return rate

    def step(self, gradient: Tensor) -> None:
        if self.config.clip_norm:
            gradient = gradient * (self.config.clip_norm / gradient.norm()).clamp(max=1)
        adam(
            [self.weights],
            [gradient],
            [self.state["mean"]],
            [self.state["square"]],
            [],
            [self.state["steps"]],
            fused=True,
            capturable=self.weights.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate(),
            decoupled_weight_decay=self.config.optimizer == "adamw",
            weight_decay=self.config.weight_decay,
            eps=1e-8,
            maximize=False,
        )
