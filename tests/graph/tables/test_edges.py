import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError
from tests.graph.tables.examples import pairs

NODES = "id,y / 0,p / 1,q / 2,p / 3,q"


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
        "2 1 {'weight': 1, 'kind': 'a call'} / 3 0 {'weight': 2, 'kind': 'b'}",
        "2,1,{'weight': 1, 'kind': 'call'} / 3,0,{}",
        "source,target / 2,1.0 / 3,0.0",
        "2.000000e+00 1.000000e+00 / 3.000000e+00 0.000000e+00",
        "~id,~from,~to,~label / 0,2,1,knows / 1,3,0,knows",
        ":END_ID(User),n:int,:START_ID(User) / 1,1,2 / 0,1,3",
        "n,to_account,from_account / 0,1,2 / 1,0,3",
        "u,v,weight / 2,1,1 / 3,0,2",
        "Ends,,Other / u,v,note / 2,1,x / 3,0,y",
        ["u,v / 2,1", "v,u,note / 0,3,x"],
        ["2,1", "source,target", "3,0"],
    ],
)
def test_forms_of_one_list(read, edges):
    assert pairs(read(NODES, edges, directed=True)) == [(2, 1), (3, 0)]


def test_ends_by_name_or_place(read):
    assert pairs(read(NODES, "w,u,v / 0,2,1", src="V", dst="u", directed=True)) == [(1, 2)]
    assert pairs(read(NODES, "9,2,3 / 9,0,1", src="3", dst="2", directed=True)) == [(1, 0), (3, 2)]
    assert pairs(read(NODES, "x,2,3 / x,0,1", src="3", dst="2", directed=True)) == [(1, 0), (3, 2)]


def test_an_edge_between_nodes_named_like_a_header_is_an_edge(read):
    nodes = "id,y / a,p / b,q / from,p / to,q"
    assert pairs(read(nodes, "a,b / from,to", directed=True)) == [(0, 1), (2, 3)]


def test_repeats_and_self_loops_are_counted_and_dropped(read):
    graph = read(NODES, "0,1 / 1,0 / 0,1 / 2,2")
    assert graph.info.fingerprint == read(NODES, "0,1").info.fingerprint
    assert "Dropped 1 self loop(s) and 2 repeated edge(s)." in graph.info.notes


@pytest.mark.parametrize("edges", ["8,9 / 0,1 / 7,0", "u,v / 8,9 / 0,1 / 7,0"])
def test_unknown_nodes_are_refused_or_dropped(read, edges):
    with pytest.raises(InputError, match=r"(?s)2 of 3 edges .* '7', '8', '9'.*--drop-unknown-edges"):
        read(NODES, edges)
    assert pairs(read(NODES, edges, drop_unknown_edges=True)) == [(0, 1), (1, 0)]


def test_types_and_weights(read):
    graph = read(NODES, "u;v;kind;w / 0;1;pays;0,5 / 0;1;calls;2", edge_type="kind", edge_weight="w")
    assert graph.info.encoding["edges"]["edge"]["edge_types"] == ["calls", "pays"]
    assert (graph.edge_types.tolist(), graph.edge_features[:, -1].tolist()) == ([0, 1, 0, 1], [1, -1, 1, -1])


def test_types_that_are_typed_in_several_ways_are_one(read):
    graph = read(NODES, "u,v,kind / 0,1,pays / 1,2,Pays. / 2,3,pays", edge_type="kind")
    assert graph.info.encoding["edges"]["edge"]["edge_types"] == ["pays"]


def test_a_list_of_several_batches(read):
    ends = np.zeros((2, 1_200_000), np.int64)
    ends[:, 0], ends[:, 600_000], ends[:, -1] = (1, 2), (2, 3), (3, 0)
    assert pairs(read(NODES, pa.table(list(ends), ["u", "v"]), directed=True)) == [(1, 2), (2, 3), (3, 0)]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("Payments,2024 / payer,payee / 2,1", {}, "such as 'payee', 'payer'"),
        ("u,v / 0,1 / 02,1", {}, "It has '2', but ids must match"),
        ("u,v", {}, "lists no edges"),
        ("u / 1 / 2", {}, "needs two columns"),
        ("u,v / 0,1 / 2,", {}, "such as ''"),
        ("u,v / x,z", {"drop_unknown_edges": True}, "Check --id"),
        (["u,v / 0,1", "a,b / 1,2"], {}, "1edges.csv has no column 'u'"),
        ("u,v / 0,1", {"src": "u", "dst": "v", "edge_weight": "v"}, "the same column"),
        ("u,v / 0,1", {"src": "u"}, "both --src and --dst"),
        ("u,v / 0,1", {"src": "u", "dst": "w"}, "no column 'w'"),
        ("u,v,w / 0,1,x", {"edge_weight": "w"}, "'x' in data row 1"),
        ('"u" "v" / "1" 2 3 / "2" 0 1', {}, "another number of cells"),
        ("0 1 / 2 / 1 3", {}, "another number of cells"),
        ("2 / 0 1 / 1 3", {}, "another number of cells"),
    ],
)
def test_refuses(read, edges, options, message):
    with pytest.raises(InputError, match=message):
        read(NODES, edges, **options)
