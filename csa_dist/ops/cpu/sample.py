"""Neighbour sampling."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from csa_dist.ops.block import EMPTY, Topology
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, share_by_slots, threaded, threads
from csa_dist.ops.cpu.scalar import bits_at, stream_of
from csa_dist.ops.cpu.simd import FLOATS_PER_LINE, prefetch
from csa_dist.ops.draws import NO_RANK, PLACE_BITS

SLOTS_AHEAD, NODES_AHEAD, DRAWS_AT_ONCE = 64, 4, 256


def sample(
    graph: Topology,
    nodes: Tensor,
    offsets: Tensor,
    num_slots: int,
    self_loops: bool,
    fanout: int | None,
    key: Tensor | None,
    by_source: bool = False,
) -> tuple[Tensor, Tensor]:
    sources, edge_ids = empty(num_slots, dtype=torch.int32), empty(num_slots, dtype=torch.int64)
    tensors = graph.offsets, graph.neighbours, nodes, offsets, sources, edge_ids
    limit = graph.num_edges if fanout is None else fanout
    _sample(*map(array, tensors), self_loops, limit, 0 if key is None else int(key), by_source, threads())
    return sources, edge_ids


@inlined
def _floyd(stream: np.uint32, first_edge: int, degree: int, fanout: int, chosen: np.ndarray, at: int) -> None:
    for turn in range(fanout):
        last = degree - fanout + turn
        edge = first_edge + ((np.int64(bits_at(stream, turn)) * (last + 1)) >> 32)
        taken = False
        for earlier in range(np.uint64(at), np.uint64(at + turn)):
            taken |= chosen[earlier] == edge
        chosen[at + turn] = first_edge + last if taken else edge


@inlined
def _lowest_sources(
    key: int,
    neighbours: np.ndarray,
    first_edge: int,
    degree: int,
    fanout: int,
    chosen: np.ndarray,
    at: int,
    draws: np.ndarray,
) -> None:
    """An insertion sort of the lowest draws so far, each with its edge's place in its low bits."""
    last = at + fanout - 1
    for slot in range(at, last + 1):
        chosen[slot] = NO_RANK
    for start in range(0, degree, len(draws)):
        count, edge = min(len(draws), degree - start), np.uint64(first_edge + start)
        for place in range(count):  # a loop of its own, so that it vectorises
            draws[place] = stream_of(key, np.uint32(neighbours[edge + np.uint64(place)]))
        for place in range(count):
            rank = (np.int64(draws[place]) << PLACE_BITS) + start + place
            if rank < chosen[last]:
                _insert(rank, chosen, at, last)
    for slot in range(at, last + 1):
        chosen[slot] = first_edge + chosen[slot] % (1 << PLACE_BITS)


@inlined
def _insert(rank: int, ascending: np.ndarray, first: int, last: int) -> None:
    """Drops the highest. With no branch to mispredict, this beats stopping at the right place."""
    for slot in range(np.uint64(first), np.uint64(last + 1)):
        ascending[slot], rank = min(ascending[slot], rank), max(ascending[slot], rank)


@inlined
def _prefetch_edges(graph_offsets: np.ndarray, neighbours: np.ndarray, nodes: np.ndarray, row: int) -> None:
    prefetch(graph_offsets, nodes[min(row + 2 * NODES_AHEAD, len(nodes) - 1)])
    first_edge = graph_offsets[nodes[min(row + NODES_AHEAD, len(nodes) - 1)]]
    for line in range(4):
        prefetch(neighbours, first_edge + line * FLOATS_PER_LINE)


@threaded
def _sample(
    graph_offsets: np.ndarray,
    neighbours: np.ndarray,
    nodes: np.ndarray,
    offsets: np.ndarray,
    sources: np.ndarray,
    edge_ids: np.ndarray,
    self_loops: bool,
    fanout: int,
    key: int,
    by_source: bool,
    parts: int,
) -> None:
    num_edges = len(neighbours)
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        draws = np.empty(DRAWS_AT_ONCE, np.uint32)
        for row in range(first_row, last_row):
            node, at = nodes[row], offsets[row] + self_loops
            first_edge, degree = graph_offsets[node], graph_offsets[node + 1] - graph_offsets[node]
            if self_loops:
                sources[at - 1], edge_ids[at - 1] = node, num_edges + node
            if degree > fanout and by_source:
                _prefetch_edges(graph_offsets, neighbours, nodes, row)
                _lowest_sources(key, neighbours, first_edge, degree, fanout, edge_ids, at, draws)
            elif degree > fanout:
                _floyd(stream_of(key, node), first_edge, degree, fanout, edge_ids, at)
            else:
                for place in range(degree):
                    edge_ids[at + place] = first_edge + place
            for slot in range(at + min(degree, fanout), offsets[row + 1]):
                sources[slot], edge_ids[slot] = EMPTY, num_edges + node
        # A second pass, so that the scattered reads of the neighbour list can be asked for in advance.
        end = offsets[last_row]
        for slot in range(offsets[first_row], end):
            prefetch(neighbours, edge_ids[min(slot + SLOTS_AHEAD, end - 1)])
            if edge_ids[slot] < num_edges:
                sources[slot] = neighbours[edge_ids[slot]]
