"""What all models share: each layer is encode -> score -> normalise -> combine over a block.

CSA, history and inference are written against these two classes, so a new model gets them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.ops import Block, Draws, Dropout, Purpose

Rows = dict[str, Tensor]
"""A layer's input as `encode` leaves it: named arrays, each with one row for each source."""

EDGE_COST = 8
"""A multiply-add along an edge costs about as much as this many in a matrix product."""


@dataclass(frozen=True)
class Inputs:
    """Encoded rows, joined to the block that reads them."""

    block: Block
    sources: Rows
    own: Rows  # the destinations' rows

    @classmethod
    def of(cls, block: Block, rows: Rows) -> "Inputs":
        pairs = {name: ops.split_own(block, array) for name, array in rows.items()}
        return cls(block, {name: pairs[name][0] for name in rows}, {name: pairs[name][1] for name in rows})

    def head(self, count: int) -> "Inputs":
        """The first `count` destinations alone."""
        block, sources = self.block.head(count), self.sources
        if any(x.requires_grad for x in sources.values()):
            block, sources = ops.few_rows(block, sources)
        return Inputs(block, sources, {name: x[:count] for name, x in self.own.items()})


@dataclass(frozen=True)
class Shape:
    """What a model needs to know of the graph."""

    features: int
    classes: int


class AttentionLayer(nn.Module, ABC):
    shift_invariant: ClassVar[bool] = True
    """Whether adding a constant to all of a destination's scores leaves its weights as they are."""
    weight_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    """Where unnormalised attention weights lie, by default, in Scheme I."""

    def __init__(
        self, config: ModelConfig, index: int, heads: int, in_width: int, out_width: int, projected_width: int
    ) -> None:
        """`projected_width` is the width of all that `encode` returns when it projects first."""
        super().__init__()
        self.index, self.heads = index, heads
        self.in_width, self.out_width, self.projected_width = in_width, out_width, projected_width
        self.activation: ops.Activation = "none"
        self.dropout, self.attention_dropout = 0.0, config.attention_dropout

    @abstractmethod
    def encode(self, x: Tensor, project_first: bool) -> Rows:
        """The work that is done once for each source. Unless `project_first`, as little as can be."""

    @abstractmethod
    def score(self, inputs: Inputs) -> Tensor:
        """[slots, heads] of attention before it is normalised."""

    @abstractmethod
    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        """The destinations' outputs under the given attention, before the activation."""

    def normalise(self, block: Block, scores: Tensor) -> Tensor:
        return ops.softmax(block, scores)

    def score_for(self, weights: Tensor) -> Tensor:
        """The scores that stand for these unnormalised weights."""
        return weights.log()

    def attend(self, inputs: Inputs) -> Tensor:
        """The three stages with nothing in between, which a layer may fuse."""
        return self.combine(inputs, self.normalise(inputs.block, self.score(inputs)))

    def forward(self, inputs: Inputs, draws: Draws | None = None) -> Tensor:
        """The layer's output; with `draws`, as in training."""
        if draws and self.attention_dropout:
            out = self.under(inputs, self.normalise(inputs.block, self.score(inputs)), draws)
        else:
            out = self.attend(inputs)
        return self.activated(out, inputs.block, draws)

    def activated(self, out: Tensor, block: Block, draws: Draws | None) -> Tensor:
        mask = dropout(self.dropout, draws, Purpose.DROPOUT, self.index, block.nodes)
        return ops.activate(out, self.activation, mask)

    def under(self, inputs: Inputs, weights: Tensor, draws: Draws | None) -> Tensor:
        """`combine` after attention dropout, whose mask is the same for any weights on the same edges."""
        mask = dropout(
            self.attention_dropout, draws, Purpose.ATTENTION_DROPOUT, self.index, inputs.block.edge_ids
        )
        return self.combine(inputs, ops.activate(weights, "none", mask))

    def inputs(self, x: Tensor, block: Block) -> Inputs:
        return Inputs.of(block, self.encode(x, self.should_project_first(block, ops.linear_cost(x))))

    @property
    def narrows(self) -> bool:
        """Whether exact inference, which encodes each node once, should project first."""
        return self.projected_width < self.in_width

    def should_project_first(self, block: Block, input_cost: float) -> bool:
        """Project every source and sum narrow rows, or sum wide rows and project only the destinations?

        `input_cost` is below 1 for an input of mostly zeros, which its sums are not.
        """
        projection = self.in_width * self.projected_width
        first = (
            input_cost * block.num_sources * projection + EDGE_COST * block.num_slots * self.projected_width
        )
        second = (
            block.num_destinations * projection + EDGE_COST * block.num_slots * self.heads * self.in_width
        )
        return first < second


class AttentionModel(nn.Module, ABC):
    """embed -> attention layers -> readout."""

    self_loops: ClassVar[bool] = True
    takes_labels: ClassVar[bool] = False
    reads_multigraph: ClassVar[bool] = False

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__()
        self.config, self.shape = config, shape
        self.stack = nn.ModuleList()
        self.visible_labels: Tensor | None = None

    @property
    def layers(self) -> list[AttentionLayer]:
        return [layer for layer in self.stack if isinstance(layer, AttentionLayer)]

    @contextmanager
    def showing(self, labels: Tensor) -> Iterator[None]:
        """Let a model that `takes_labels` see these, by node; -1 hides one."""
        before, self.visible_labels = self.visible_labels, labels
        try:
            yield
        finally:
            self.visible_labels = before

    def reads_in_place(self, training: bool) -> bool:
        """Whether the first layer's input is the feature table as it is, so that no rows need gathering."""
        return not (training and self.config.input_dropout)

    def embed(self, features: ops.Table, nodes: Tensor | None, draws: Draws | None) -> Tensor:
        """The first layer's input for some nodes of the feature table; None if it `reads_in_place`."""
        mask = (
            None
            if nodes is None
            else dropout(self.config.input_dropout, draws, Purpose.INPUT_DROPOUT, 0, nodes)
        )
        return ops.gather(features, nodes, mask)

    def readout(self, x: Tensor) -> Tensor:
        """Logits from the last layer's output."""
        return x

    def forward(
        self, features: ops.Table, blocks: list[Block], draws: Draws | None = None
    ) -> tuple[Tensor, list[Inputs]]:
        """The seeds' logits, and what each layer was given, for CSA to intervene on."""
        x, given = self.embed(features, blocks[0].source_nodes, draws), []
        for layer, block in zip(self.layers, blocks, strict=True):
            given.append(layer.inputs(x, block))
            x = layer(given[-1], draws)
        return self.readout(x), given


def dropout(rate: float, draws: Draws | None, purpose: Purpose, layer: int, ids: Tensor) -> Dropout | None:
    return Dropout(rate, draws.key(purpose, layer), ids) if draws and rate else None
