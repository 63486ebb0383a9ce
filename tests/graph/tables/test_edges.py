import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError

NODES = "id,y / 0,p / 1,q / 2,p / 3,q"


def pairs(graph):
    targets = np.repeat(np.arange(graph.num_nodes), np.diff(graph.offsets))
    return sorted(zip(graph.neighbours.tolist(), targets.tolist(), strict=True))


@pytest.mark.parametrize(
    "edges",
    [
        "payer,payee / 2,1 / 3,0",
        "2,1 / 3,0",
        "\ufeff2,1 / 3,0",
        "\ufeff2 1 / 3 0",
        "# Directed graph / # Nodes: 4 Edges: 2 / # FromNodeId\tToNodeId / 2\t1 / 3\t0",
        "% a, comment / # two / 2 1 / # three / 3 0",
        "  2   1  / 3\t0",
        "2 1 {} / 3 0 {}",
        "Payments of 2024 /  / payer;payee / 2;1 / 3;0",
        "Payments,2024 / Source,Target / 2,1 / 3,0",
        ",u,v / 0,2,1 / 1,3,0",
        ",0,1 / 0,2,1 / 1,3,0",
        "edge,target,source / 0,1,2 / 1,0,3",
        "edge_id,u,v / 0,2,1 / 1,3,0",
        ",, / ,u,v / ,2,1 / ,3,0",
        ",2,1 / ,3,0",
        "2,1,0.5 / 3,0,1.5",
    ],
)
def test_forms_of_one_list(read, edges):
    assert pairs(read(NODES, edges, directed=True)) == [(2, 1), (3, 0)]


def test_ends_by_name_or_place(read):
    assert pairs(read(NODES, "w,u,v / 0,2,1", src="V", dst="u", directed=True)) == [(1, 2)]
    assert pairs(read(NODES, "9,2,3 / 9,0,1", src="3", dst="2", directed=True)) == [(1, 0), (3, 2)]
    assert pairs(read(NODES, "x,2,3 / x,0,1", src="3", dst="2", directed=True)) == [(1, 0), (3, 2)]


def test_repeats_and_self_loops_are_counted_and_dropped(read):
    graph = read(NODES, "0,1 / 1,0 / 0,1 / 2,2")
    assert graph.info.fingerprint == read(NODES, "0,1").info.fingerprint
    assert "Dropped 1 self loop(s) and 2 repeated edge(s)." in graph.info.notes


@pytest.mark.parametrize("edges", ["8,9 / 0,1 / 7,0", "u,v / 8,9 / 0,1 / 7,0"])
def test_unknown_nodes_are_refused_or_dropped(read, edges):
    with pytest.raises(InputError, match=r"(?s)2 of 3 edges .* '8', '7', '9'.*--drop-unknown-edges"):
        read(NODES, edges)
    assert pairs(read(NODES, edges, drop_unknown_edges=True)) == [(0, 1), (1, 0)]


def test_types_and_weights(read):
    graph = read(NODES, "u;v;kind;w / 0;1;pays;0,5 / 0;1;calls;2", edge_type="kind", edge_weight="w")
    assert graph.info.encoding["edge_types"] == ["calls", "pays"]
    assert (graph.edge_types.tolist(), graph.edge_weights.tolist()) == ([0, 1, 0, 1], [2, 0.5, 2, 0.5])


def test_a_list_of_several_batches(read):
    ends = np.zeros((2, 1_200_000), np.int64)
    ends[:, 0], ends[:, 600_000], ends[:, -1] = (1, 2), (2, 3), (3, 0)
    assert pairs(read(NODES, pa.table(list(ends), ["u", "v"]), directed=True)) == [(1, 2), (2, 3), (3, 0)]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("Payments,2024 / payer,payee / 2,1", {}, "such as 'payer', 'payee'"),
        ("u,v / 0,1 / 02,1.0", {}, "It has '1', '2', but ids must match"),
        ("u,v", {}, "lists no edges"),
        ("u / 1 / 2", {}, "needs two columns"),
        ("u,v / 0,1 / 2,", {}, "such as ''"),
        ("u,v / x,z", {"drop_unknown_edges": True}, "Check --id"),
        ("u,v / 0,1", {"src": "u"}, "both --src and --dst"),
        ("u,v / 0,1", {"src": "u", "dst": "w"}, "no column 'w'"),
        ("u,v,w / 0,1,", {"edge_weight": "w"}, "finite number"),
        ('"u" "v" / "1" 2 3 / "2" 0 1', {}, "another number of cells"),
        ("0 1 / 2 / 1 3", {}, "another number of cells"),
        ("2 / 0 1 / 1 3", {}, "another number of cells"),
    ],
)
def test_refuses(read, edges, options, message):
    with pytest.raises(InputError, match=message):
        read(NODES, edges, **options)
