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
        own_parts = {"queries": self.query(x)} | self.encoded_root(x) if project_first else {"x": x}
        return {"values": self.value(x)} | own_parts

    def score(self, inputs: Inputs) -> Tensor:
        queries = self.query(inputs.own["x"]) if "x" in inputs.own else inputs.own["queries"]
        return ops.additive_scores(inputs.block, queries, inputs.sources["values"], self.vector, SLOPE)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        root = self.root(inputs.own["x"]) if "x" in inputs.own else inputs.own.get("root", self.bias)
        return self.merge_heads(ops.aggregate(inputs.block, weights, inputs.sources["values"])) + root


class Gatv2(Gat):
    layer_class = Gatv2Layer

    def reads_in_place(self, training: bool) -> bool:
        return False
