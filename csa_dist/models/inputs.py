"""What a model and its layers are given."""

from dataclasses import dataclass

from torch import Tensor

from csa_dist import ops
from csa_dist.ops import Block, Dropout
from csa_dist.tasks import Task

Rows = dict[str, Tensor]
"""A layer's input as `encode` leaves it: named arrays, each with one row for each source."""


@dataclass(frozen=True)
class Shape:
    """What a model needs to know of the graph."""

    features: int
    task: Task

    @property
    def classes(self) -> int:
        """The width of the model's output."""
        return self.task.width


@dataclass(frozen=True)
class NodeRows:
    """Some nodes' features. They are copied when they are read, in one pass with dropout."""

    table: Tensor
    nodes: Tensor | None  # None stands for all nodes, in order
    shown_targets: Tensor  # by node: those that a model may take as input, and the others missing
    is_gathered: bool = False  # whether `table` holds these nodes' rows alone

    def read(self, dropout: Dropout | None = None) -> Tensor:
        return ops.gather(self.table, None if self.is_gathered else self.nodes, dropout)

    @property
    def targets(self) -> Tensor:
        return self.shown_targets if self.nodes is None else self.shown_targets[self.nodes]


@dataclass(frozen=True)
class Inputs:
    """Encoded rows, joined to the block that reads them."""

    block: Block
    sources: Rows
    own: Rows  # the destinations' rows
    projected: bool  # what `encode` was given as `project_first`

    @classmethod
    def of(cls, block: Block, rows: Rows, projected: bool) -> "Inputs":
        pairs = {name: ops.split_own(block, array) for name, array in rows.items()}
        sources, own = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
        return cls(block, sources, own, projected)

    def head(self, count: int) -> "Inputs":
        """The first `count` destinations alone."""
        if count == self.block.num_destinations:
            return self
        block, sources = self.block.head(count), self.sources
        if any(x.requires_grad for x in sources.values()):
            block, sources = ops.few_rows(block, sources)
        return Inputs(block, sources, {name: x[:count] for name, x in self.own.items()}, self.projected)
