import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csa_dist import InputError
from csa_dist.graph import adjacency
from csa_dist.graph.adjacency import build_adjacency

NODES = 9
edge_lists = st.lists(
    st.tuples(st.integers(0, NODES - 1), st.integers(0, NODES - 1), st.integers(0, 255), st.integers(-3, 3))
)


@given(edge_lists, st.booleans(), st.booleans())
def test_matches_a_dictionary_of_edges(edges, directed, typed):
    expected = {}
    for source, target, kind, weight in edges:
        for tail, head in [(source, target), (target, source)][: 1 if directed else 2]:
            key = (head, tail, kind * typed)
            if tail != head:
                expected[key] = max(weight, expected.get(key, weight))
    columns = np.array(edges, np.int64).reshape(-1, 4).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adjacency, "CHUNK", 3)
        built = build_adjacency(columns[:2], NODES, directed, columns[2] if typed else None, columns[3])
        unweighted = build_adjacency(columns[:2], NODES, directed, columns[2] if typed else None)

    heads = np.repeat(np.arange(NODES), np.diff(built.offsets))
    kinds = built.types if typed else np.zeros(len(heads), int)
    found = list(zip(zip(heads, built.neighbours, kinds, strict=True), built.weights, strict=True))
    assert found == sorted(expected.items())
    assert np.array_equal(unweighted.neighbours, built.neighbours)
    assert built.self_loops + built.repeats + len(expected) // (1 if directed else 2) == len(edges)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0, 1], [1, 3]], "Edge 2 names node 3, which is out of range"),
        ([[-1], [1]], "names node -1"),
        ([[0.5], [1.0]], "whole node numbers"),
        ([[0, 1], [1, 2], [2, 0]], r"shape \[2, edges\]"),
    ],
)
def test_refuses(edges, message):
    with pytest.raises(InputError, match=message):
        build_adjacency(np.array(edges), 3, False)
