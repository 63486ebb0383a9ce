"""Neighbour sampling."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from csa_dist.ops.block import EMPTY, Topology
from csa_dist.ops.cpu.buffers import empty
from csa_dist.ops.cpu.launch import array, inlined, share_by_slots, threaded, threads
from csa_dist.ops.cpu.scalar import bits_at, stream_of
from csa_dist.ops.cpu.simd import prefetch

SLOTS_AHEAD = 64


def sample(
    graph: Topology,
    nodes: Tensor,
    offsets: Tensor,
    num_slots: int,
    self_loops: bool,
    fanout: int | None,
    key: Tensor | None,
) -> tuple[Tensor, Tensor]:
    sources, edge_ids = empty(num_slots, dtype=torch.int32), empty(num_slots, dtype=torch.int64)
    tensors = graph.offsets, graph.neighbours, nodes, offsets, sources, edge_ids
    limit = graph.num_edges if fanout is None else fanout
    _sample(*map(array, tensors), self_loops, limit, 0 if key is None else int(key), threads())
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
    parts: int,
) -> None:
    num_edges = len(neighbours)
    for part in prange(parts):
        first_row, last_row = share_by_slots(offsets, part, parts)
        for row in range(first_row, last_row):
            node, at = nodes[row], offsets[row] + self_loops
            first_edge, degree = graph_offsets[node], graph_offsets[node + 1] - graph_offsets[node]
            if self_loops:
                sources[at - 1], edge_ids[at - 1] = node, num_edges + node
            if degree > fanout:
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
