"""Graph attention network (Veličković et al., ICLR 2018), with an optional linear skip.

    e_ij = LeakyReLU(a_src . W x_j + a_dst . W x_i)       for each head
    x_i' = sum_j softmax_j(e_ij) W x_j + b + skip(x_i)    heads joined, or averaged in the last layer

Both are linear in x_j, so W can move outside: the score needs only x_j . (W^T a), and the sum can be taken
over the x_j and projected once for each destination.
"""

import math

import torch
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import AttentionLayer, AttentionModel, Inputs, Rows, Shape

SLOPE = 0.2


class GatLayer(AttentionLayer):
    def __init__(self, config: ModelConfig, index: int, in_width: int, classes: int) -> None:
        last = index == config.layers - 1
        heads, width = (config.output_heads, classes) if last else (config.heads, config.width)
        out_width = width if last else heads * width
        super().__init__(config, index, heads, in_width, out_width, heads * width + config.skip * out_width)
        self.averages_heads = last
        self.weight = glorot((heads, width, in_width), heads * width + in_width)
        self.source_vector = glorot((heads, width), heads + width)
        self.destination_vector = glorot((heads, width), heads + width)
        self.bias = nn.Parameter(torch.zeros(out_width))
        self.skip = nn.Linear(in_width, out_width) if config.skip else None
        if not last:
            self.activation, self.dropout = "elu", config.dropout

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        if not project_first:
            return {"x": x.unsqueeze(1)}
        values = ops.linear(x, self.weight.flatten(0, 1)).unflatten(1, self.weight.shape[:2])
        return {"values": values} | ({"root": self._root(x)} if self.skip else {})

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
        query, own_query = (
            torch.stack([self.source_vector, self.destination_vector], 1) @ self.weight
        ).unbind(1)
        return query[None], inputs.sources["x"], ops.linear(inputs.own["x"].squeeze(1), own_query)

    def _root(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.skip.weight, self.skip.bias + self.bias) if self.skip else self.bias

    def _output(self, inputs: Inputs, sums: Tensor) -> Tensor:
        if "values" in inputs.sources:
            return (sums.mean(1) if self.averages_heads else sums.flatten(1)) + inputs.own.get(
                "root", self.bias
            )
        root = self._root(inputs.own["x"].squeeze(1))
        if self.averages_heads:
            return ops.linear(sums.flatten(1), self.weight.transpose(0, 1).flatten(1) / self.heads, root)
        return ops.linear(sums, self.weight, root)


class Gat(AttentionModel):
    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        for index in range(config.layers):
            in_width = self.layers[-1].out_width if index else shape.features
            self.stack.append(GatLayer(config, index, in_width, shape.classes))


def glorot(shape: tuple[int, ...], fans: int) -> nn.Parameter:
    """Glorot's uniform initialisation; `fans` is the fan-in plus the fan-out."""
    bound = math.sqrt(6 / fans)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
