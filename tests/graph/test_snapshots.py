import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError
from csa_dist.graph import NodeType, Part, build_graph, find_rows, node_ids, open_graph, save_graph
from csa_dist.graph.derived.multigraph import structural_multigraph
from tests.graph.examples import timed_graph


def test_snapshots_are_stored_and_hold_only_their_own_nodes(tmp_path):
    graph = open_graph(save_graph(built := timed_graph(), tmp_path))
    assert graph.arrays().keys() == built.arrays().keys() and graph.seen_by(Part.TEST) is graph
    for whole in (graph, structural_multigraph(graph, 1)):
        for part, present in ((Part.TRAIN, 120), (Part.VALID, 160)):
            seen = whole.seen_by(part)
            assert (seen.num_nodes, seen.num_present, seen.nodes_in(part, 0).max()) == (
                200,
                present,
                present - 1,
            )
            assert (
                seen.neighbours.max() < present
                and seen.offsets[present] == seen.info.num_edges < whole.num_edges
            )
            assert seen.features[:present].any(1).all() and not seen.features[present:].any()


def test_types_share_the_rows_and_keep_their_own_columns_and_ids(tmp_path):
    users, films = np.arange(20), np.arange(20) % 2
    edges = np.hstack([[users, 20 + films], [[20, 21], [22, 22]]])
    others = [NodeType("film", 2, ids=pa.array(["1", "x"])), NodeType("studio", 1, np.array([[7.0]]))]
    built = build_graph(edges, users + 1, users // 10, node_type="user", other_types=others)
    graph = open_graph(save_graph(built, tmp_path))
    assert (
        graph.node_types.tolist() == [0] * 20 + [1, 1, 2] and graph.target_nodes().tolist() == users.tolist()
    )
    assert (graph.labels[20:] == -1).all() and not graph.splits[:, 20:].any()
    assert graph.features[[3, 20, 21, 22]].tolist() == [
        [4, 0, 1, 0, 0, 0, 0],
        [0, 0, 0, 1, 1, 0, 0],
        [0, 0, 0, 1, 0, 1, 0],
        [0, 7, 0, 0, 0, 0, 1],
    ]
    assert (find_rows(graph, [1]).tolist(), find_rows(graph, [1], "film").tolist()) == ([1], [20])
    assert node_ids(graph, "user").to_pylist() == [*range(20), None, None, None]
    with pytest.raises(InputError, match="'x'"):
        find_rows(graph, ["x"])
