"""Graph attention network (Veličković et al., ICLR 2018), with an optional linear skip.

e_ij = LeakyReLU(a_src . W x_j + a_dst . W x_i)       for each head
x_i' = sum_j softmax_j(e_ij) W x_j + b + skip(x_i)    heads joined, or averaged in the last layer
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from csa_dist.config.models import MultiheadConfig
from csa_dist.models.inputs import Inputs
from csa_dist.models.multihead import MappingLayer, MultiheadLayer, MultiheadModel
from csa_dist.models.order import Map, Mapped, Scoring
from csa_dist.models.parameters import HeadsLinear, glorot

SLOPE = 0.2


class GatLikeLayer(MultiheadLayer, MappingLayer):
    """The bias, skip and ELU that GAT and GATv2 share."""

    def __init__(
        self, config: MultiheadConfig, index: int, in_width: int, classes: int, projections: int = 1
    ) -> None:
        super().__init__(config, index, in_width, classes, projections)
        self.bias = nn.Parameter(torch.zeros(self.out_width))
        self.skip = nn.Linear(in_width, self.out_width) if config.skip else None
        self.activation = "none" if self.is_last else "elu"

    def maps(self) -> dict[str, Map]:
        return {"skip": Map(self.skip.weight[None], self.skip.bias + self.bias)} if self.skip else {}

    def root(self, mapped: dict[str, Mapped]) -> Tensor:
        """b + skip(x_i)."""
        return mapped["skip"].own_joined() if self.skip else self.bias


class GatLayer(GatLikeLayer):
    def __init__(self, config: MultiheadConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes)
        self.value = HeadsLinear(in_width, self.heads, self.width, bias=False, use_glorot=True)
        self.source_vector = glorot((self.heads, self.width), self.heads + self.width)
        self.destination_vector = glorot((self.heads, self.width), self.heads + self.width)

    def maps(self) -> dict[str, Map]:
        return {"values": self.value.map} | super().maps()

    def scoring(self, mapped: dict[str, Mapped]) -> Scoring:
        return mapped["values"].against_vectors(self.source_vector, self.destination_vector, SLOPE)

    def score(self, inputs: Inputs) -> Tensor:
        return self.scoring(self.mapped(inputs)).scores(inputs.block)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        mapped = self.mapped(inputs)
        return mapped["values"].sum(weights, self.root(mapped), average=self.is_last)

    def attend(self, inputs: Inputs) -> Tensor:
        mapped = self.mapped(inputs)
        return mapped["values"].attend(self.scoring(mapped), self.root(mapped), average=self.is_last)


class Gat(MultiheadModel):
    layer_class: ClassVar[type[MultiheadLayer]] = GatLayer
