from collections import Counter
from itertools import pairwise
from math import comb

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from csa_dist.graph import build_graph
from csa_dist.ops import Draws, Purpose
from csa_dist.sampling import Sampler
from tests.examples import awkward_graph, topology_of

GRAPH = awkward_graph()
TOPOLOGY = topology_of(GRAPH)


def in_neighbours(block):
    rows = block.offsets.tolist()
    nodes = torch.where(block.sources >= 0, block.slot_nodes, -1).tolist()
    return [[node for node in nodes[rows[row] : rows[row + 1]] if node >= 0] for row in range(len(rows) - 1)]


@given(
    st.lists(st.integers(0, GRAPH.num_nodes - 1), min_size=1, max_size=20, unique=True),
    st.lists(st.sampled_from([1, 3, 8, None]), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_blocks_chain_and_hold_distinct_real_edges(seeds, fanouts, self_loops, in_place, labor):
    blocks = Sampler(TOPOLOGY, self_loops, labor=labor).blocks(
        torch.tensor(seeds).int(), fanouts, Draws.at(0, 0, 3), in_place
    )
    assert blocks[-1].nodes.tolist() == seeds
    for earlier, later in pairwise(blocks):
        assert torch.equal(earlier.nodes, later.source_nodes)
        assert torch.equal(later.source_nodes[: later.num_destinations], later.nodes)
        assert len(set(later.source_nodes.tolist())) == later.num_sources
    for block, fanout in zip(reversed(blocks), fanouts, strict=True):
        is_edge = block.edge_ids < GRAPH.num_edges
        assert torch.equal(TOPOLOGY.neighbours[block.edge_ids[is_edge]], block.slot_nodes[is_edge])
        for node, chosen in zip(block.nodes.tolist(), in_neighbours(block), strict=True):
            real = set(GRAPH.neighbours[GRAPH.offsets[node] : GRAPH.offsets[node + 1]].tolist())
            assert chosen[: int(self_loops)] == [node] * self_loops
            drawn = chosen[int(self_loops) :]
            assert set(drawn) <= real and len(set(drawn)) == len(drawn) == min(len(real), fanout or len(real))


@pytest.mark.parametrize("labor", [False, True])
@pytest.mark.parametrize("padded", [False, True])
def test_a_node_draws_the_same_whatever_else_is_in_the_batch(padded, labor):
    draws, batch = Draws.at(0, 9, 1), torch.tensor([8, 0, 156]).int()
    alone = Sampler(TOPOLOGY, True, labor=labor).blocks(batch[1:2], [5], draws, False)[0]
    together = Sampler(TOPOLOGY, True, padded, labor).blocks(batch, [5], draws, False)[0]
    assert in_neighbours(alone)[0] == in_neighbours(together)[1]


def stars_with(leaves):
    """Node i's neighbours are row i of `leaves`, counted from the last star on."""
    stars, degree = leaves.shape
    edges, nodes = (
        np.stack([stars + leaves.ravel(), np.arange(stars).repeat(degree)]),
        stars + leaves.max() + 1,
    )
    graph = build_graph(edges, np.ones((nodes, 1), np.float32), np.arange(nodes) % 2, directed=True)
    return topology_of(graph)


@pytest.mark.parametrize("labor", [False, True])
def test_every_subset_of_neighbours_is_as_likely_as_any_other(labor):
    degree, fanout, stars = 7, 3, 200
    sampler = Sampler(stars_with(np.arange(stars * degree).reshape(stars, degree)), False, labor=labor)
    counts = Counter()
    for step in range(100):
        block = sampler.in_edges(
            torch.arange(stars).int(), fanout, Draws.at(0, step, 1).key(Purpose.SAMPLING)
        )
        counts.update(frozenset(node % degree for node in chosen) for chosen in in_neighbours(block))
    assert len(counts) == comb(degree, fanout)
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_labor_reaches_fewer_nodes():
    graph, stars = stars_with(np.tile(np.arange(600), (50, 1))), torch.arange(50).int()
    apart, agreeing = (
        Sampler(graph, False, labor=labor).blocks(stars, [10], Draws.at(0, 0, 1), False)[0].num_sources - 50
        for labor in (False, True)
    )
    assert apart > 300 and agreeing == 10


@pytest.mark.parametrize("labor", [False, True])
def test_a_hubs_neighbours_are_drawn_equally_often(labor):
    sampler, hub = Sampler(TOPOLOGY, False, labor=labor), torch.tensor([0]).int()
    keys = (Draws.at(1, step, 1).key(Purpose.SAMPLING) for step in range(1500))
    drawn = torch.cat([sampler.in_edges(hub, 10, key).edge_ids for key in keys])
    assert stats.chisquare(np.bincount(drawn, minlength=GRAPH.offsets[1])).pvalue > 0.001
