"""WRGAT (Suresh et al., KDD 2021): GAT within each relation of a weighted structural multigraph.

    e_ijr = LeakyReLU(a_src_r . W_r x_j + a_dst_r . W_r x_i)
    x_i'  = root(x_i) + sum_r mean_j w_ijr softmax_j(e_ijr) W_r x_j       over i's neighbours j in relation r

Hidden layers end in ReLU. There is one head and no self loop; in Scheme II a node is its own neighbour in
relation 0. graph/multigraph.py builds the relations.
"""

from dataclasses import replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import AttentionLayer, AttentionModel, Inputs, Rows, Shape
from csa_dist.models.gat import SLOPE
from csa_dist.models.parameters import glorot
from csa_dist.ops import EMPTY, Block


class WrgatLayer(AttentionLayer):
    def __init__(self, config: ModelConfig, index: int, in_width: int, classes: int) -> None:
        last, relations = index == config.layers - 1, config.relations + 1
        width = classes if last else config.width
        super().__init__(config, index, 1, in_width, width, (relations + 1) * width)
        self.relations = relations
        self.activation, self.dropout = ("none", 0.0) if last else ("relu", config.dropout)
        self.weight = glorot((relations, width, in_width), in_width + width)
        self.vectors = glorot((relations, 2, width), relations + 2 * width)  # a_src, then a_dst
        self.root = glorot((width, in_width), in_width + width)
        self.bias = torch.nn.Parameter(torch.zeros(width))

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        if project_first:
            values = ops.linear(x, self.weight.flatten(0, 1)).unflatten(1, (self.relations, -1))
            rows = {"values": values, "root": ops.linear(x, self.root, self.bias)}
            return rows | {"terms": ops.linear(values, self.vectors)}
        return {"x": x.unsqueeze(1), "terms": ops.linear(x, (self.vectors @ self.weight).flatten(0, 1))}

    def score(self, inputs: Inputs) -> Tensor:
        slots = self._slots(inputs.block)
        theirs = inputs.sources["terms"].flatten().index_select(0, 2 * slots.source_rows)
        ours = inputs.own["terms"].flatten().index_select(0, 2 * slots.segments + 1)
        return F.leaky_relu(theirs.float() + ours.float(), SLOPE)[:, None]

    def normalise(self, block: Block, scores: Tensor) -> Tensor:
        slots = self._slots(block)
        attention = ops.softmax(slots.by_segment, scores.index_select(0, slots.order))
        return attention.index_select(0, slots.places) * slots.coefficients

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        slots = self._slots(inputs.block)
        if "values" in inputs.sources:
            values = inputs.sources["values"].flatten(0, 1).unsqueeze(1)
            return ops.aggregate(slots.by_source_row, weights, values).squeeze(1) + inputs.own["root"]
        sums = ops.aggregate(slots.by_segment, weights.index_select(0, slots.order), inputs.sources["x"])
        root = ops.linear(inputs.own["x"].squeeze(1), self.root, self.bias)
        return ops.linear(sums.view(len(root), -1), self.weight.transpose(0, 1).flatten(1), root)

    @property
    def narrows(self) -> bool:
        return 2 * self.out_width < self.in_width

    def should_project_first(self, block: Block, input_cost: float) -> bool:
        """An edge carries one relation's row in either order, so only the widths of one are compared."""
        return self.narrows and block.num_sources < 4 * block.num_destinations

    def _slots(self, block: Block) -> "_Slots":
        if _Slots not in block.derived:
            block.derived[_Slots] = _Slots(replace(block), self.relations)  # a copy, to make no cycle
        return block.derived[_Slots]


class _Slots:
    """A block's slots by relation, in shapes that follow from the block's. A segment is one destination's
    slots of one relation, and a source row is one source under one relation's W.
    """

    def __init__(self, block: Block, relations: int) -> None:
        self.block, self.relations = block, relations
        types = self._of_edges(block.graph.edge_types).long()
        self.segments = block.destinations * relations + types
        self.source_rows = block.sources.clamp(min=0).long() * relations + types

    @cached_property
    def order(self) -> Tensor:
        return self.segments.argsort(stable=True)

    @cached_property
    def places(self) -> Tensor:
        """Where each slot is in `order`."""
        return torch.empty_like(self.order).index_copy_(0, self.order, self._count(self.block.num_slots))

    @cached_property
    def by_segment(self) -> Block:
        """The slots in `order`, with each segment as a destination."""
        block, segments = self.block, self._count(self.block.num_destinations * self.relations + 1)
        nodes = block.nodes.repeat_interleave(self.relations)
        return replace(
            block,
            nodes=nodes,
            offsets=torch.searchsorted(self.segments[self.order], segments),
            sources=block.sources[self.order],
            edge_ids=block.edge_ids[self.order],
            slots_each=None,
        )

    @cached_property
    def by_source_row(self) -> Block:
        block = self.block
        nodes = self._count(block.num_sources).int() if block.source_nodes is None else block.source_nodes
        sources = torch.where(block.sources == EMPTY, EMPTY, self.source_rows).int()
        return replace(block, sources=sources, source_nodes=nodes.repeat_interleave(self.relations))

    @cached_property
    def coefficients(self) -> Tensor:
        """What turns softmax into the layer's weights: w / n, if all of the segment's n edges are here.

        Of a sample, it is scaled so that under even attention the sum estimates the whole one.
        """
        block, present = self.block, (self.block.sources != EMPTY).float()
        in_segment = self.by_segment.total(present[self.order])
        sampled = in_segment.view(-1, self.relations).sum(1)
        scale = block.spread(block.graph.degrees(block.nodes) / sampled.clamp(min=1))
        return (self._of_edges(block.graph.edge_weights) * in_segment[self.segments] * scale)[:, None]

    def _of_edges(self, by_edge: Tensor | None) -> Tensor:
        """Zero for a slot that holds no edge."""
        assert by_edge is not None, "WRGAT reads the multigraph of training.derived_graph"
        is_edge = self.block.edge_ids < len(by_edge)
        return by_edge.index_select(0, self.block.edge_ids * is_edge) * is_edge

    def _count(self, end: int) -> Tensor:
        return torch.arange(end, device=self.segments.device)


class Wrgat(AttentionModel):
    self_loops = False
    reads_multigraph = True

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        for index in range(config.layers):
            self.stack.append(
                WrgatLayer(config, index, config.width if index else shape.features, shape.classes)
            )

    def reads_in_place(self, training: bool) -> bool:
        return False
