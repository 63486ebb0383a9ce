"""GATv2 (Brody, Alon and Yahav, ICLR 2022), with an optional linear skip.

    e_ij = a . LeakyReLU(V x_j + Q x_i)                   for each head; V and Q have biases
    x_i' = sum_j softmax_j(e_ij) V x_j + b + skip(x_i)    heads joined, or averaged in the last layer

Unlike GAT's, this ranking of neighbours can differ by destination. The price is that V cannot move outside
the non-linearity, so every source is projected.
"""

from torch import Tensor

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import Inputs, Rows
from csa_dist.models.gat import SLOPE, Gat, GatLikeLayer
from csa_dist.models.parameters import HeadsLinear, glorot
from csa_dist.ops import Block


class Gatv2Layer(GatLikeLayer):
    def __init__(self, config: ModelConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes, projections=2)
        self.value = HeadsLinear(in_width, self.heads, self.width, use_glorot=True)
        self.query = HeadsLinear(in_width, self.heads, self.width, use_glorot=True)
        self.vector = glorot((self.heads, self.width), self.heads + self.width)

    def should_project_first(self, block: Block, input_cost: float) -> bool:
        return False  # queries and the skip are needed for the destinations alone

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        if project_first:
            return {"values": self.value(x), "queries": self.query(x)} | self.encoded_root(x)
        if 2 * self.in_width > self.heads * self.width:
            return {"values": self.value(x), "x": x}
        # Inputs this narrow are cheaper to sum than their projections, which then serve the scores alone.
        return {"keys": ops.linear(x, self.value.weight).unflatten(1, self.value.split), "x": x}

    def score(self, inputs: Inputs) -> Tensor:
        if "keys" in inputs.sources:
            queries = ops.linear(inputs.own["x"], self.query.weight, self.query.bias + self.value.bias)
            queries, keys = queries.unflatten(1, self.query.split), inputs.sources["keys"]
        else:
            queries = self.query(inputs.own["x"]) if "x" in inputs.own else inputs.own["queries"]
            keys = inputs.sources["values"]
        return ops.additive_scores(inputs.block, queries, keys, self.vector, SLOPE)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        block = inputs.block
        root = self.root(inputs.own["x"]) if "x" in inputs.own else inputs.own.get("root", self.bias)
        if "keys" in inputs.sources:
            sums = ops.aggregate(block, weights, inputs.sources["x"].unsqueeze(1))
            return self.project_sums(sums, block.total(weights), self.value, root)
        return self.merge_heads(ops.aggregate(block, weights, inputs.sources["values"])) + root


class Gatv2(Gat):
    layer_class = Gatv2Layer

    def reads_in_place(self, training: bool) -> bool:
        return False
