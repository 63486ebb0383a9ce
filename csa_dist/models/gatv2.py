"""GATv2 (Brody, Alon and Yahav, ICLR 2022), with an optional linear skip.

    e_ij = a . LeakyReLU(V x_j + Q x_i)                   for each head; V and Q have biases
    x_i' = sum_j softmax_j(e_ij) V x_j + b + skip(x_i)    heads joined, or averaged in the last layer

Unlike GAT's, this ranking of neighbours can differ by destination. The price is that V cannot move outside
the non-linearity, so every source is projected.
"""

from torch import Tensor

from csa_dist import ops
from csa_dist.config.models import MultiheadConfig
from csa_dist.models.gat import SLOPE, Gat, GatLikeLayer
from csa_dist.models.inputs import Inputs
from csa_dist.models.order import Map
from csa_dist.models.parameters import HeadsLinear, glorot


class Gatv2Layer(GatLikeLayer):
    non_linear_in = "values"

    def __init__(self, config: MultiheadConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes, projections=2)
        self.value = HeadsLinear(in_width, self.heads, self.width, use_glorot=True)
        self.query = HeadsLinear(in_width, self.heads, self.width, use_glorot=True)
        self.vector = glorot((self.heads, self.width), self.heads + self.width)

    def maps(self) -> dict[str, Map]:
        return {"values": self.value.map, "queries": self.query.map} | super().maps()

    def score(self, inputs: Inputs) -> Tensor:
        mapped = self.mapped(inputs)
        queries, keys = mapped["values"].added_to(mapped["queries"])
        return ops.additive_scores(inputs.block, queries, keys, self.vector, SLOPE)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        mapped = self.mapped(inputs)
        return mapped["values"].sum(weights, self.root(mapped), average=self.is_last)


class Gatv2(Gat):
    layer_class = Gatv2Layer

    def reads_in_place(self, training: bool) -> bool:
        return False
