"""Whether the way round in which an undirected graph's edges are listed means anything.

It does in a list of payers and payees. It does not where each pair is listed both ways, or once with the
lower id first: there it would add nothing, or give away the order of the ids.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from csa_dist.graph.adjacency import Piece
from csa_dist.graph.edges.listing import EdgeColumn

FEWEST, SMALLEST_SHARE = 10, 0.005
"""Fewer pairs than this that differ from the rest are a list's untidiness."""
MIXER = np.uint64(0x9E3779B97F4A7C15)

Ordering = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""For pairs of nodes, whether the first comes before the second."""


def is_many(count: int, total: int) -> bool:
    return bool(count >= max(FEWEST, SMALLEST_SHARE * total))


def is_mirrored(piece: Piece, columns: Sequence[EdgeColumn]) -> np.ndarray:
    """Which edges have the same rows both ways, by a checksum that ignores their order."""
    digests = np.ones(len(piece.rows), np.uint64)
    for values in (values for column in columns for values in column.at(piece.rows).T):
        digests = (digests ^ values.astype(np.float64).view(np.uint64)) * MIXER
        digests ^= digests >> 32
    return np.add.reduceat(np.where(piece.is_out, -digests, digests), piece.starts) == 0


def is_oriented(
    ends: np.ndarray, mirrored: np.ndarray, counts: np.ndarray, orders: Sequence[Ordering]
) -> bool:
    """Of one relation's pairs, whose `counts` are of the rows from the first end to the second, and back."""
    is_one_way = counts.min(1) == 0
    if is_many(int(np.count_nonzero(~mirrored & ~is_one_way)), len(counts)):
        return True
    if not is_many(int(np.count_nonzero(~mirrored)), len(counts)):
        return False
    sources, targets = np.where(counts[:, 0] > 0, ends, ends[::-1])[:, is_one_way]
    if not np.isin(sources, targets).any():  # payers who are never paid may well have the lowest ids
        return True
    return all(0.01 < precedes(sources, targets).mean() < 0.99 for precedes in orders)


def folded(piece: Piece, columns: Sequence[EdgeColumn], oriented: np.ndarray) -> Piece:
    """With the rows of relations that are not `oriented` all inward, and a mirrored pair's rows once."""
    if not (is_folded := piece.is_out & ~oriented[piece.types][piece.edges]).any():
        return piece
    kept = ~(is_folded & is_mirrored(piece, columns)[piece.edges])
    is_out = piece.is_out & ~is_folded
    return replace(piece, edges=piece.edges[kept], rows=piece.rows[kept], is_out=is_out[kept])
