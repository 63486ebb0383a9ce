"""Structural distance between nodes, as in struc2vec (Ribeiro et al., KDD 2017).

A node's ring k holds the nodes exactly k hops away. It is kept as its distinct degrees, ascending, each with
the number of nodes that have it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from csa_dist.compiling import compiled

AT_ONCE = 64
"""Searches that share one pass over the edges, each in its own bit."""

_compiled = partial(compiled, error_model="numpy")


class Rings(NamedTuple):
    depth: int
    starts: np.ndarray  # where ring k of node i begins, at i * depth + k
    ranks: np.ndarray  # places in `degrees`
    counts: np.ndarray
    degrees: np.ndarray  # the graph's distinct ones


def rings_of(offsets: np.ndarray, neighbours: np.ndarray, depth: int) -> Rings:
    """Rings 0 to depth - 1 of every node of an undirected graph with fewer than 2^16 nodes."""
    degrees, rank_of = np.unique(np.diff(offsets), return_inverse=True)
    sizes, ranks, counts = [np.zeros(1, np.int64)], [], []
    for first in range(0, len(rank_of), AT_ONCE):
        table = np.zeros((min(AT_ONCE, len(rank_of) - first), depth, len(degrees)), np.uint16)
        _count_degrees(offsets, neighbours, rank_of, first, table)
        found = np.flatnonzero(table)
        sizes.append(np.count_nonzero(table, axis=2).ravel())
        ranks.append((found % len(degrees)).astype(np.uint16))
        counts.append(table.ravel()[found])
    starts = np.concatenate(sizes).cumsum()
    return Rings(depth, starts, np.concatenate(ranks), np.concatenate(counts), degrees)


@_compiled
def _count_degrees(
    offsets: np.ndarray, neighbours: np.ndarray, rank_of: np.ndarray, first: int, table: np.ndarray
) -> None:
    """Breadth-first searches from the nodes from `first` on, into table[search, ring, degree's rank]."""
    nodes, one = len(rank_of), np.uint64(1)
    ring, seen = np.zeros(nodes, np.uint64), np.zeros(nodes, np.uint64)
    for search in range(len(table)):
        ring[first + search] = one << np.uint64(search)
    for hops in range(table.shape[1]):
        seen |= ring
        reached = np.zeros(nodes, np.uint64)
        for node in np.flatnonzero(ring):
            searches = ring[node]
            for edge in range(offsets[node], offsets[node + 1]):
                reached[neighbours[edge]] |= searches
            while searches:
                table[trailing_zeros(searches), hops, rank_of[node]] += 1
                searches &= searches - one
        ring = reached & ~seen


@_compiled
def distances(rings: Rings, pairs: np.ndarray) -> np.ndarray:
    """[pairs, depth]: the warping distances of rings 0 to k, summed. Infinite once a ring is empty."""
    out = np.full((pairs.shape[1], rings.depth), np.inf)
    sizes, room = rings.degrees + 0.5, np.empty((2, len(rings.degrees) + 1))
    for pair in range(len(out)):
        total = 0.0
        for hops in range(rings.depth):
            a, b = pairs[0, pair] * rings.depth + hops, pairs[1, pair] * rings.depth + hops
            ours, theirs = (
                slice(rings.starts[a], rings.starts[a + 1]),
                slice(rings.starts[b], rings.starts[b + 1]),
            )
            x, y = sizes[rings.ranks[ours]], sizes[rings.ranks[theirs]]
            if not len(x) or not len(y):
                break
            total += _warping_distance(x, rings.counts[ours], y, rings.counts[theirs], room)
            out[pair, hops] = total
    return out


@_compiled
def _cost(x: float, x_count: int, y: float, y_count: int) -> float:
    return (max(x, y) / min(x, y) - 1) * max(x_count, y_count)


@_compiled
def _warping_distance(
    x: np.ndarray, x_counts: np.ndarray, y: np.ndarray, y_counts: np.ndarray, room: np.ndarray
) -> float:
    """Exact dynamic time warping. Cells that cost more than a whole known path are never extended.

    A row's entry j + 1 is the cheapest way to y[j]; those from `low` to `high` are within the bound.
    """
    bound = _greedy_distance(x, x_counts, y, y_counts)
    above, row = room[0], room[1]
    above[0], low, high = 0.0, 0, 0
    for i in range(len(x)):
        left, new_low, new_high = np.inf, -1, -1
        for j in range(max(low, 1), len(y) + 1):
            best = min(
                left, above[j] if j <= high else np.inf, above[j - 1] if low < j <= high + 1 else np.inf
            )
            left = row[j] = best + _cost(x[i], x_counts[i], y[j - 1], y_counts[j - 1])
            if left <= bound:
                new_low, new_high = j if new_low < 0 else new_low, j
            elif j > high:
                break
        above, row, low, high = row, above, new_low, new_high
    return above[len(y)]


@_compiled
def _greedy_distance(x: np.ndarray, x_counts: np.ndarray, y: np.ndarray, y_counts: np.ndarray) -> float:
    """The cost of always stepping to the cheapest next cell, which is near the best for sorted sequences."""
    i = j = 0
    total = _cost(x[0], x_counts[0], y[0], y_counts[0])
    while i < len(x) - 1 or j < len(y) - 1:
        cheapest, best_i, best_j = np.inf, i, j
        for next_i, next_j in ((i + 1, j + 1), (i + 1, j), (i, j + 1)):
            if next_i < len(x) and next_j < len(y):
                cost = _cost(x[next_i], x_counts[next_i], y[next_j], y_counts[next_j])
                if cost < cheapest:
                    cheapest, best_i, best_j = cost, next_i, next_j
        total, i, j = total + cheapest, best_i, best_j
    return total
