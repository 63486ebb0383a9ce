"""A graph as training reads it: plain arrays, usually memory-mapped, and what they mean."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from csa_dist.import_paths import is_import_path
from csa_dist.tasks import Task, task_class

if TYPE_CHECKING:
    import pyarrow as pa


class Part(IntEnum):
    """A node's role in a split."""

    UNUSED = 0
    TRAIN = 1
    VALID = 2
    TEST = 3


class GraphInfo(BaseModel):
    name: str
    task: str
    """The name of a kind of target, or the import path of a user's own."""
    classes: list[str]
    """The user's own labels, by class index. In a binary task the second is the positive one."""
    directed: bool = False
    fingerprint: str = ""
    """A hash of the arrays: equal for equal graphs, wherever and whenever they were prepared."""
    encoding: dict[str, Any] | None = None
    """How table columns became features, so that a newer graph can be prepared in the same way."""
    num_nodes: int = 0
    num_edges: int = 0
    """Stored in-edges, so twice the number of undirected ones."""
    num_features: int = 0
    split_sizes: list[tuple[int, int, int]] = []
    """Training, validation and test nodes in each stored split."""
    num_isolated: int = 0
    class_sizes: list[int] = []
    homophily: float | None = None
    """This and `class_sizes` count test labels too: they are for people to read, not for choosing a model."""
    notes: list[str] = []
    """What preparing dropped, filled or assumed, as sentences for the user."""

    def kind(self, trusted: bool = False) -> Task | None:
        """The task. A graph is data, so code that it names is imported only if that is `trusted`."""
        return (
            None if is_import_path(self.task) and not trusted else task_class(self.task)(names=self.classes)
        )


@dataclass(frozen=True)
class Graph:
    """In-edges in CSC form, without self loops or repeats. An edge's id is its place in `neighbours`."""

    info: GraphInfo
    offsets: np.ndarray  # int64 [nodes + 1]
    neighbours: np.ndarray  # int32 [edges], ascending within a node
    features: np.ndarray  # float32 [nodes, features], all finite
    labels: np.ndarray  # a row for each node, as the task stores it
    splits: np.ndarray  # uint8 [splits, nodes] of Part; only labelled nodes have one
    edge_types: np.ndarray | None = None  # uint8 [edges]; an edge may then repeat, once for each type
    edge_weights: np.ndarray | None = None  # float32 [edges]
    ids: "pa.Array | None" = None  # the user's own, int64 or large_string [nodes]; read them with `node_ids`

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_edges(self) -> int:
        return len(self.neighbours)

    def nodes_in(self, part: Part, split: int) -> np.ndarray:
        """The nodes of one part of a stored split, ascending."""
        return np.flatnonzero(self.splits[split] == part).astype(np.int32)

    def arrays(self) -> dict[str, np.ndarray]:
        """The NumPy arrays that this graph has, by field name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
