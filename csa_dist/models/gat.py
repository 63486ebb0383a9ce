"""Graph attention network (Veličković et al., ICLR 2018), with an optional linear skip.

    e_ij = LeakyReLU(a_src . W x_j + a_dst . W x_i)       for each head
    x_i' = sum_j softmax_j(e_ij) W x_j + b + skip(x_i)    heads joined, or averaged in the last layer

Both are linear in x_j, so W can move outside: the score needs only x_j . (W^T a), and the sum can be taken
over the x_j and projected once for each destination.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import Inputs, Rows
from csa_dist.models.multihead import MultiheadLayer, MultiheadModel
from csa_dist.models.parameters import HeadsLinear, glorot

SLOPE = 0.2


class GatLikeLayer(MultiheadLayer):
    """The bias, skip and ELU that GAT and GATv2 share."""

    def __init__(
        self, config: ModelConfig, index: int, in_width: int, classes: int, projections: int = 1
    ) -> None:
        super().__init__(config, index, in_width, classes, projections)
        self.bias = nn.Parameter(torch.zeros(self.out_width))
        self.skip = nn.Linear(in_width, self.out_width) if config.skip else None
        self.activation = "none" if self.is_last else "elu"

    def root(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.skip.weight, self.skip.bias + self.bias) if self.skip else self.bias

    def encoded_root(self, x: Tensor) -> Rows:
        return {"root": self.root(x)} if self.skip else {}


class GatLayer(GatLikeLayer):
    def __init__(self, config: ModelConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes)
        self.value = HeadsLinear(in_width, self.heads, self.width, bias=False, use_glorot=True)
        self.source_vector = glorot((self.heads, self.width), self.heads + self.width)
        self.destination_vector = glorot((self.heads, self.width), self.heads + self.width)

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return {"values": self.value(x)} | self.encoded_root(x) if project_first else {"x": x.unsqueeze(1)}

    def score(self, inputs: Inputs) -> Tensor:
        return ops.edge_scores(inputs.block, *self._scoring(inputs), SLOPE)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        values = inputs.sources["x" if "x" in inputs.sources else "values"]
        return self._output(inputs, ops.aggregate(inputs.block, weights, values))

    def attend(self, inputs: Inputs) -> Tensor:
        return self._output(inputs, ops.attend(inputs.block, *self._scoring(inputs), SLOPE))

    def _scoring(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """The query that all destinations share, the rows that it meets, and each destination's own term."""
        if "values" in inputs.sources:
            shifts = (inputs.own["values"] * self.destination_vector).sum(2)
            return self.source_vector[None], inputs.sources["values"], shifts
        vectors = torch.stack([self.source_vector, self.destination_vector], 1)
        query, own_query = (vectors @ self.value.by_head).unbind(1)
        return query[None], inputs.sources["x"], ops.linear(inputs.own["x"].squeeze(1), own_query)

    def _output(self, inputs: Inputs, sums: Tensor) -> Tensor:
        if "values" in inputs.sources:
            return self.merge_heads(sums) + inputs.own.get("root", self.bias)
        return self.project_heads(sums, self.value.by_head, self.root(inputs.own["x"].squeeze(1)))


class Gat(MultiheadModel):
    layer_class: ClassVar[type[MultiheadLayer]] = GatLayer
