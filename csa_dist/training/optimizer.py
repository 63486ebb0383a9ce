"""Adam over one flat array of all parameters: one all-reduce and one fused update for each step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam  # the Optimizer class would import torch's compiler, which takes seconds

from csa_dist.config.schema import TrainConfig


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

    def step(self, gradient: Tensor) -> None:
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
            lr=self.config.learning_rate,
            weight_decay=self.config.weight_decay,
            eps=1e-8,
            maximize=False,
        )
