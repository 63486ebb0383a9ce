"""From a list of edges to sorted in-edges, by sorting one integer for each edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.graph import Graph

Edges = np.ndarray | Sequence[np.ndarray]
CHUNK = 1 << 20


@dataclass(frozen=True)
class Adjacency:
    offsets: np.ndarray
    neighbours: np.ndarray
    types: np.ndarray | None
    weights: np.ndarray | None
    self_loops: int
    repeats: int

    def put_in(self, graph: Graph) -> Graph:
        """The same nodes with these edges."""
        return replace(
            graph,
            info=graph.info.model_copy(update={"num_edges": len(self.neighbours)}),
            offsets=self.offsets,
            neighbours=self.neighbours,
            edge_types=self.types,
            edge_weights=self.weights,
        )


def edge_list(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """In-edges as [2, edges]: sources, then targets."""
    return np.stack([neighbours, np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))])


def build_adjacency(
    edges: Edges,
    num_nodes: int,
    directed: bool,
    types: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Adjacency:
    """Drop self loops and repeats, and add inverses unless `directed`. A repeat keeps its largest weight."""
    sources, targets = _checked_ends(edges, num_nodes)
    types = None if types is None else _checked_types(types, len(sources))
    weights = None if weights is None else _checked_weights(weights, len(sources))
    node_bits = max(num_nodes - 1, 1).bit_length()
    type_bits = 0 if types is None else int(types.max(initial=0)).bit_length()
    if 2 * node_bits + type_bits > 64:
        raise InputError(
            f"{num_nodes:,} nodes leave room for {2 ** (64 - 2 * node_bits)} edge types at most."
        )

    proper = sources != targets
    listed = int(np.count_nonzero(proper))
    directions = [(sources, targets)] if directed else [(sources, targets), (targets, sources)]
    keys = np.empty(listed * len(directions), np.uint64)
    filled = 0
    for tails, heads in directions:
        for start in range(0, len(sources), CHUNK):
            rows = slice(start, start + CHUNK)
            chunk = heads[rows].astype(np.uint64) << node_bits | tails[rows].astype(np.uint64)
            if types is not None:
                chunk = chunk << type_bits | types[rows]
            chunk = chunk[proper[rows]]
            keys[filled : filled + len(chunk)] = chunk
            filled += len(chunk)

    if weights is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], np.tile(weights[proper], len(directions))[order]
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    if not first.all():
        keys = keys[first]
        weights = None if weights is None else np.maximum.reduceat(weights, np.flatnonzero(first))

    if types is not None:
        types = keys.astype(np.uint8) & np.uint8((1 << type_bits) - 1)
        keys >>= type_bits
    offsets = np.searchsorted(keys, np.arange(num_nodes + 1, dtype=np.uint64) << node_bits)
    keys &= (1 << node_bits) - 1
    return Adjacency(
        offsets.astype(np.int64, copy=False),
        keys.astype(np.int32),
        types,
        weights,
        self_loops=len(sources) - listed,
        repeats=listed - len(keys) // len(directions),
    )


def _checked_ends(edges: Edges, num_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    ends = [np.asarray(end) for end in edges] if len(edges) == 2 else []
    if not ends or ends[0].ndim != 1 or ends[0].shape != ends[1].shape:
        raise InputError("Edges must have the shape [2, edges]: a row of sources and a row of targets.")
    for end in ends:
        if not len(end):
            continue
        if end.dtype.kind not in "iu":
            raise InputError(f"Edges must hold whole node numbers, not {end.dtype}.")
        if end.min() < 0 or end.max() >= num_nodes:
            edge = int(np.argmax((end < 0) | (end >= num_nodes)))
            raise InputError(
                f"Edge {edge + 1:,} names node {end[edge]}, which is out of range: "
                f"the nodes are numbered 0 to {num_nodes - 1}."
            )
    return ends[0], ends[1]


def _checked_types(types: np.ndarray, count: int) -> np.ndarray:
    types = np.asarray(types)
    if types.shape != (count,) or not np.array_equal(types, types.astype(np.uint8)):
        raise InputError(
            f"Edge types must be one whole number from 0 to 255 for each of the {count:,} edges."
        )
    return types.astype(np.uint8, copy=False)


def _checked_weights(weights: np.ndarray, count: int) -> np.ndarray:
    weights = np.asarray(weights, np.float32)
    if weights.shape != (count,) or not np.isfinite(weights).all():
        raise InputError(f"Edge weights must be one finite number for each of the {count:,} edges.")
    return weights
