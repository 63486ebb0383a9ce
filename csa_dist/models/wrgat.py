"""WRGAT (Suresh et al., KDD 2021): GAT within each relation of a weighted structural multigraph.

    e_ijr = LeakyReLU(a_src_r . W_r x_j + a_dst_r . W_r x_i)
    x_i'  = root(x_i) + sum_r mean_j w_ijr softmax_j(e_ijr) W_r x_j       over i's neighbours j in relation r

Hidden layers end in ReLU. There is one head and no self loop; in Scheme II a node is its own neighbour in
relation 0. graph/derived/multigraph.py builds the relations.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from csa_dist import ops
from csa_dist.config.models import WrgatConfig
from csa_dist.models.gat import SLOPE
from csa_dist.models.inputs import Inputs, Rows, Shape
from csa_dist.models.layer import AttentionLayer
from csa_dist.models.model import AttentionModel
from csa_dist.models.parameters import glorot
from csa_dist.models.relations import RelationMaps, RelationSlots, RelationWidths
from csa_dist.ops import Block


class WrgatLayer(AttentionLayer):
    def __init__(self, config: WrgatConfig, index: int, in_width: int, classes: int) -> None:
        last, relations = index == config.layers - 1, config.relations + 1
        width = classes if last else config.width
        super().__init__(config, index, 1, in_width, width, (relations + 1) * width)
        self.relations, self.widths = relations, RelationWidths(1, in_width, width)
        self.activation, self.dropout = ("none", 0.0) if last else ("relu", config.dropout)
        self.weight = glorot((relations, width, in_width), in_width + width)
        self.vectors = glorot((relations, 2, width), relations + 2 * width)  # a_src, then a_dst
        self.root = glorot((width, in_width), in_width + width)
        self.bias = torch.nn.Parameter(torch.zeros(width))

    @property
    def maps(self) -> RelationMaps:
        return RelationMaps(self.weight, self.vectors, self.root, self.bias)

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return self.maps.encode(x, project_first)

    def score(self, inputs: Inputs) -> Tensor:
        slots = RelationSlots.of(inputs.block, self.relations)
        theirs = inputs.sources["terms"].flatten().index_select(0, 2 * slots.source_rows)
        ours = inputs.own["terms"].flatten().index_select(0, 2 * slots.segments + 1)
        return F.leaky_relu(theirs.float() + ours.float(), SLOPE)[:, None]

    def normalise(self, block: Block, scores: Tensor) -> Tensor:
        slots = RelationSlots.of(block, self.relations)
        attention = ops.softmax(slots.by_segment, scores.index_select(0, slots.order))
        return attention.index_select(0, slots.places) * slots.coefficients

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        return self.maps.sum(inputs, weights)


class Wrgat(AttentionModel):
    config_class = WrgatConfig
    self_loops = False
    reads_multigraph = True

    def __init__(self, config: WrgatConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        for index in range(config.layers):
            self.stack.append(
                WrgatLayer(config, index, config.width if index else shape.features, shape.classes)
            )

    def reads_in_place(self, training: bool) -> bool:
        return False
