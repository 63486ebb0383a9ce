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
from tests.examples import awkward_graph, data_of

GRAPH = awkward_graph()
TOPOLOGY = data_of(GRAPH).topology


def in_neighbours(block):
    rows = block.offsets.tolist()
    nodes = torch.where(block.sources >= 0, block.slot_nodes, -1).tolist()
    return [[node for node in nodes[rows[row] : rows[row + 1]] if node >= 0] for row in range(len(rows) - 1)]


@given(
    st.lists(st.integers(0, GRAPH.num_nodes - 1), min_size=1, max_size=20, unique=True),
    st.lists(st.sampled_from([1, 3, 8, None]), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
)
def test_blocks_chain_and_hold_distinct_real_edges(seeds, fanouts, self_loops, in_place):
    blocks = Sampler(TOPOLOGY, self_loops).blocks(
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


@pytest.mark.parametrize("padded", [False, True])
def test_a_node_draws_the_same_whatever_else_is_in_the_batch(padded):
    draws = Draws.at(0, 9, 1)
    alone = Sampler(TOPOLOGY, True).blocks(torch.tensor([0]).int(), [5], draws, False)[0]
    together = Sampler(TOPOLOGY, True, padded).blocks(torch.tensor([8, 0, 156]).int(), [5], draws, False)[0]
    assert in_neighbours(alone)[0] == in_neighbours(together)[1]


def test_every_subset_of_neighbours_is_as_likely_as_any_other():
    degree, fanout, stars = 7, 3, 200
    edges = [(stars + leaf, star) for star in range(stars) for leaf in range(degree)]
    nodes = stars + degree
    graph = build_graph(
        np.array(edges).T, np.ones((nodes, 1), np.float32), np.arange(nodes) % 2, directed=True
    )
    sampler, counts = Sampler(data_of(graph).topology, False), Counter()
    for step in range(100):
        block = sampler.in_edges(
            torch.arange(stars).int(), fanout, Draws.at(0, step, 1).key(Purpose.SAMPLING)
        )
        counts.update(frozenset(chosen) for chosen in in_neighbours(block))
    assert len(counts) == comb(degree, fanout)
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_hubs_neighbours_are_drawn_equally_often():
    sampler, hub = Sampler(TOPOLOGY, False), torch.tensor([0]).int()
    keys = (Draws.at(1, step, 1).key(Purpose.SAMPLING) for step in range(1500))
    drawn = torch.cat([sampler.in_edges(hub, 10, key).edge_ids for key in keys])
    assert stats.chisquare(np.bincount(drawn, minlength=GRAPH.offsets[1])).pvalue > 0.001
