import numpy as np
import pyarrow as pa
import pytest

from csa_dist.graph import build_graph
from csa_dist.graph.edges.listing import Listing

RANDOM = np.random.default_rng(0)
ONCE = np.unique(np.sort(RANDOM.integers(100, size=(2, 400)), 0), axis=1)
IDS = RANDOM.permutation(100)
TURNED = np.where(RANDOM.random(ONCE.shape[1]) < 0.5, ONCE, ONCE[::-1])


def built(ends, **options):
    return build_graph(Listing(ends, **options), np.arange(100), np.arange(100) % 2, ids=pa.array(IDS))


@pytest.mark.parametrize(
    "ends",
    [
        ONCE[::-1],
        np.where(IDS[ONCE[0]] < IDS[ONCE[1]], ONCE, ONCE[::-1]),
        np.hstack([TURNED, TURNED[::-1]]),
        np.hstack([TURNED, TURNED[::-1, 3:]]),
        np.hstack([ONCE, ONCE[::-1, ::2]]),
        np.hstack([ONCE, ONCE]),
        np.hstack([ONCE, ONCE[:, :5]]),
    ],
)
def test_ways_to_list_one_undirected_graph_give_no_column(ends):
    graph = built(ends)
    assert graph.edge_features is None and graph.info.fingerprint == built(ONCE).info.fingerprint


@pytest.mark.parametrize(
    ("ends", "options", "columns"),
    [
        (TURNED, {}, ["direction"]),
        (TURNED, {"direction": False}, []),
        (ONCE, {"direction": True}, ["direction"]),
        (ONCE[:, (ONCE[0] < 50) & (ONCE[1] >= 50)], {}, ["direction"]),
        (np.hstack([ONCE, ONCE[:, ::3]]), {}, ["count"]),
        (np.hstack([ONCE, ONCE[:, ::3]]), {"count": False}, []),
        (np.hstack([TURNED, TURNED[:, ::3]]), {}, ["count", "direction"]),
    ],
)
def test_a_log_keeps_what_it_shows(ends, options, columns):
    assert built(ends, **options).info.edge_columns == columns


def test_weights_listed_both_ways_count_once_unless_they_differ():
    weights, both = RANDOM.random(ONCE.shape[1]), np.hstack([ONCE, ONCE[::-1]])
    once, twice, uneven = (
        build_graph(ends, None, np.arange(100) % 2, edge_weights=each)
        for ends, each in (
            (ONCE, weights),
            (both, np.tile(weights, 2)),
            (both, np.append(weights, 1 - weights)),
        )
    )
    assert once.info.fingerprint == twice.info.fingerprint and once.info.num_edge_features == 1
    assert uneven.info.edge_columns == ["edge_weight", "direction"]
