"""Layers with several heads, which hidden layers join and the last one averages into logits."""

from typing import ClassVar

from torch import Tensor

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import AttentionLayer, AttentionModel, Shape
from csa_dist.models.parameters import HeadsLinear


class MultiheadLayer(AttentionLayer):
    def __init__(
        self, config: ModelConfig, index: int, in_width: int, classes: int, projections: int = 1
    ) -> None:
        """`projections` counts the maps to [heads, width]: values, and any queries and keys."""
        last = index == config.layers - 1
        heads, width = (config.output_heads, classes) if last else (config.heads, config.width)
        out_width = width if last else heads * width
        projected_width = projections * heads * width + config.skip * out_width
        super().__init__(config, index, heads, in_width, out_width, projected_width)
        self.is_last, self.width = last, width
        self.dropout = 0.0 if last else config.dropout

    def merge_heads(self, by_head: Tensor) -> Tensor:
        return by_head.mean(1) if self.is_last and self.heads > 1 else by_head.flatten(1)

    def project_heads(self, sums: Tensor, weight: Tensor, onto: Tensor | None) -> Tensor:
        """Apply each head's weight to its sum, merge the heads, and add `onto` as `ops.linear` does."""
        if self.is_last:
            return ops.linear(sums.flatten(1), weight.transpose(0, 1).flatten(1) / self.heads, onto)
        return ops.linear(sums, weight, onto)

    def project_sums(self, sums: Tensor, masses: Tensor, value: HeadsLinear, onto: Tensor | None) -> Tensor:
        """`project_heads` with a bias, which counts as much as the weights sum to, their `masses`."""
        onto = self.project_heads(masses[:, :, None], value.bias.view(self.heads, self.width, 1), onto)
        return self.project_heads(sums, value.by_head, onto)


class MultiheadModel(AttentionModel):
    layer_class: ClassVar[type[MultiheadLayer]]

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        for index in range(config.layers):
            in_width = self.layers[-1].out_width if index else shape.features
            self.stack.append(self.layer_class(config, index, in_width, shape.classes))
