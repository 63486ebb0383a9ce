from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csa_dist.errors import InputError
from csa_dist.graph import synthetic_graph
from csa_dist.graph.adjacency import build_adjacency, edge_list
from csa_dist.graph.derived import multigraph
from csa_dist.graph.derived.multigraph import build_multigraph, candidates, structural_multigraph
from csa_dist.training import checks
from tests.examples import awkward_graph, tiny_config
from tests.graph.derived.naive_multigraph import naive_relations

GRAPH = awkward_graph()


def assert_as_defined(graph, relations):
    built = build_multigraph(graph, relations)
    present, weights = naive_relations(edge_list(graph.offsets, graph.neighbours), graph.num_nodes, relations)
    sources, targets = edge_list(built.offsets, built.neighbours)
    assert len(sources) == present.sum() and present[built.types, targets, sources].all()
    sizes = present.sum(2)[built.types, targets]
    np.testing.assert_allclose(built.weights * sizes**2, weights[built.types, targets, sources], 1e-5, 1e-30)


@given(st.integers(1, 70), st.floats(0, 6), st.booleans(), st.integers(1, 6), st.integers(0, 99))
def test_relations_match_their_definition(nodes, density, directed, relations, seed):
    edges = (nodes * np.random.default_rng(seed).random((2, int(density * nodes))) ** 2).astype(int)
    assert_as_defined(build_adjacency(edges, nodes, directed).put_in(GRAPH), relations)


def test_a_graphs_own_edge_types_become_one_relation():
    edges = np.tile(edge_list(GRAPH.offsets, GRAPH.neighbours), 2)
    types = np.repeat([3, 200], GRAPH.num_edges)
    assert_as_defined(build_adjacency(edges, GRAPH.num_nodes, True, types).put_in(GRAPH), 2)


def test_candidates_are_the_nearest_in_degree_and_ignore_numbering():
    pairs, degrees = candidates(GRAPH.offsets, GRAPH.neighbours), np.diff(GRAPH.offsets)
    assert np.median(np.bincount(pairs.ravel())) == 16
    assert all(((degrees > degrees[a]) & (degrees < degrees[b])).sum() < 8 for a, b in pairs.T)
    first_half = candidates(np.zeros(1001, int), np.zeros(0, int)) < 500
    assert (first_half[0] == first_half[1]).mean() == pytest.approx(0.5, abs=0.03)


def test_it_is_built_once_for_the_same_edges_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("CSA_DIST_CACHE", str(tmp_path))
    first = structural_multigraph(GRAPH, 3)
    (file,) = tmp_path.glob("multigraphs/*/*.safetensors")
    content, written = file.read_bytes(), file.stat().st_mtime_ns
    again = structural_multigraph(replace(GRAPH, table=GRAPH.features + 1), 3)
    assert file.stat().st_mtime_ns == written
    assert np.array_equal(again.edge_weights, first.edge_weights)
    for damaged in (content[:-9], content[:-9] + b"x" * 9):
        file.write_bytes(damaged)
        assert np.array_equal(structural_multigraph(GRAPH, 3).edge_types, first.edge_types)
        assert file.read_bytes() == content
    assert structural_multigraph(GRAPH, 2).edge_types.max() == 2


def test_a_graph_past_the_limit_is_refused_before_any_work():
    with pytest.raises(InputError, match="up to 50,000 nodes"):
        checks.check(
            tiny_config("model.name=wrgat"), synthetic_graph(multigraph.MAX_NODES + 1, mean_degree=2)
        )
    with pytest.raises(InputError, match="2,000,000 edges"):
        checks.check(
            tiny_config("model.name=wrgat", "data.added_edges=10"), synthetic_graph(20_000, mean_degree=12)
        )
