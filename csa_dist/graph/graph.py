"""A graph as training reads it: plain arrays, usually memory-mapped, and what they mean."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

Task = Literal["multiclass", "binary", "multilabel"]
UNLABELLED = -1


class Part(IntEnum):
    """A node's role in a split."""

    UNUSED = 0
    TRAIN = 1
    VALID = 2
    TEST = 3


class GraphInfo(BaseModel):
    name: str
    task: Task
    classes: list[str]
    """The user's own labels, by class index. In a binary task the second is the positive one."""
    directed: bool = False
    fingerprint: str = ""
    """A hash of the arrays: equal for equal graphs, wherever and whenever they were prepared."""
    encoding: dict[str, Any] | None = None
    """How table columns became features, so that a newer graph can be prepared in the same way."""


@dataclass(frozen=True)
class Graph:
    """In-edges in CSC form, without self loops or repeats. An edge's id is its place in `neighbours`."""

    info: GraphInfo
    offsets: np.ndarray  # int64 [nodes + 1]
    neighbours: np.ndarray  # int32 [edges], ascending within a node
    features: np.ndarray  # float32 [nodes, features], all finite
    labels: np.ndarray  # int32 [nodes], or int8 [nodes, classes] of 0 and 1 if multilabel; or UNLABELLED
    splits: np.ndarray  # uint8 [splits, nodes] of Part; only labelled nodes have one
    edge_types: np.ndarray | None = None  # uint8 [edges]; an edge may then repeat, once for each type
    edge_weights: np.ndarray | None = None  # float32 [edges]

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_edges(self) -> int:
        return len(self.neighbours)

    def nodes_in(self, part: Part, split: int) -> np.ndarray:
        """The nodes of one part of a stored split, ascending."""
        return np.flatnonzero(self.splits[split] == part).astype(np.int32)
