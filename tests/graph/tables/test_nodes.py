import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from csa_dist import InputError
from csa_dist.graph import node_ids
from tests.graph.tables.examples import pairs


def test_ids_are_names_and_nodes_without_edges_are_kept(read):
    graph = read("id,y / 30,p / 20,q / 10,p", "src,dst / 10,30")
    assert node_ids(graph).to_pylist() == [30, 20, 10]
    assert (graph.offsets.tolist(), graph.neighbours.tolist()) == ([0, 1, 1, 2], [2, 0])


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA", "9007199254740993", "2301.10", "Zoë", "=1+1", "<b>x</b>", "#1", "null"],
        ["007", "7"],
        ["9007199254740993", "9007199254740992"],
        ["99999999999999999999", "1"],
        ["0x10", "16"],
    ],
)
def test_ids_are_kept_as_written(read, ids):
    nodes = " / ".join(["id,y", *(f"{name},{row % 2}" for row, name in enumerate(ids))])
    graph = read(nodes, " / ".join(f"{name},{ids[0]}" for name in reversed(ids)))
    assert list(map(str, node_ids(graph).to_pylist())) == ids
    assert graph.num_edges == 2 * (len(ids) - 1)


@pytest.mark.parametrize("kind", [pa.int16(), pa.uint64(), pa.float64(), pa.string()])
def test_ids_of_any_type_join(read, kind):
    ids = pa.array([10, 20, 30]).cast(kind)
    assert read(pa.table({"id": ids, "y": [0, 1, 0]}), "10,30").neighbours.tolist() == [2, 0]
    assert read("id,y / 10,p / 20,q / 30,p / x,q", pa.table({"u": ids[:1], "v": ids[2:]})).num_edges == 2


def test_the_id_column_is_id_else_the_first_else_the_one_named(read):
    assert node_ids(read("n,id,y / 1,a,p / 2,b,q")).to_pylist() == ["a", "b"]
    assert node_ids(read("user,n,y / a,1,p / b,2,q")).to_pylist() == ["a", "b"]
    assert node_ids(read("id,user,y / 1,a,p / 2,b,q", id="User")).to_pylist() == ["a", "b"]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,y / a,p / b,q / a,p", "more than one row .*: 'a'"),
        ("id,y / a,p / ,q", "no id in column 'id', first data row 2"),
        ("id,yy / a,p", "(?s)no column 'y'.*Its columns are 'yy'"),
        ("y,user / p,a / q,b", "holds the ids"),
        (pa.table({"id": [0.5, 1.0], "y": [0, 1]}), "cannot be ids"),
        (pa.table({"id": [2.0**53, 1.0], "y": [0, 1]}), "too large to be exact"),
    ],
)
def test_refuses(read, nodes, message):
    with pytest.raises(InputError, match=message):
        read(nodes)


def test_whole_numbers_written_as_floats_join_unless_both_are_nodes(read):
    assert pairs(read("id,y / 52,p / 7,q", "52.0,7.00", directed=True)) == [(0, 1)]
    assert pairs(read("id,y / 52.0,p / 7.0,q", "52,7", directed=True)) == [(0, 1)]
    assert pairs(read("id,y / 52,p / 52.0,q / 7,p", "52.0,7 / 7,52", directed=True)) == [(1, 2), (2, 0)]
    with pytest.raises(InputError, match="not in the node table"):
        read("id,y / 9007199254740992,p / 7,q", "9007199254740993.0,7")


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids_join_and_come_back_as_text(read, tmp_path, kind):
    ids = [uuid.UUID(int=number * 0xABCDEF123456789ABCDEF) for number in range(3)]
    column = pa.array([one.bytes for one in ids], pa.binary(16)).cast(kind)
    pq.write_table(pa.table({"id": column, "y": [0, 1, 0]}), tmp_path / "nodes.parquet")
    for edges in (pa.table({"u": column[2:], "v": column[1:2]}), f"{ids[2]},{ids[1]}"):
        graph = read(tmp_path / "nodes.parquet", edges, directed=True)
        assert (node_ids(graph).to_pylist(), pairs(graph)) == (list(map(str, ids)), [(2, 1)])


def test_row_numbers_are_not_taken_for_ids_that_they_resemble(read):
    nodes = " / ".join([",user,y", *(f"{row},{(7 * row) % 20},{row % 2}" for row in range(20))])
    with pytest.raises(InputError, match="Say which with --id"):
        read(nodes, "7,14")
    assert pairs(read(nodes, "7,14", id="user", directed=True)) == [(1, 2)]


@pytest.mark.parametrize(
    "tables",
    [
        ["id,x,y / a,1.5,p", "y,x,id / q,2,b / ,4,c"],
        ["id,x / a,1.5 / b,2 / c,4", "ID,y / b,q / a,p"],
        ["user,y / b,q / a,p", "a,1.5 / b,2 / c,4"],
    ],
)
def test_several_tables_are_stacked_or_joined_on_the_id(read, tables):
    graph = read(tables)
    assert graph.info.fingerprint == read("id,x,y / a,1.5,p / b,2,q / c,4,").info.fingerprint
    assert node_ids(graph).to_pylist() == ["a", "b", "c"]


def test_a_table_with_no_header_gets_numbered_columns(read):
    features, classes = "2301,1,0.5 / 2302,1,0.7 / 2303,2,0.1", "txId,class / 2301,1 / 2302,2 / 2303,unknown"
    graph = read(
        [features, classes], "txId1,txId2 / 2301,2303", label="class", unlabelled="unknown", drop="2"
    )
    assert (graph.labels.tolist(), graph.features[:, 0].argsort().tolist()) == ([0, 1, -1], [2, 0, 1])
    assert np.array_equal(read(features, "2301,2303", like=read.last).features, graph.features)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["user_id,y / a,p / b,q", "film_id,year / a,1999"], "their ids are in 'user_id', 'film_id'"),
        (["id,y / a,p / b,q", "id,year / z,1999"], "only the second has 'z'"),
        (["id,x,y / a,1,p / b,2,q", "id,x / a,3"], "both have the column.* 'x'"),
        (["id,y / a,p / b,q", "id,y / a,q"], "more than one row"),
    ],
)
def test_refuses_tables_that_do_not_fit_together(read, tables, message):
    with pytest.raises(InputError, match=message):
        read(tables)


def test_a_misspelt_column_gets_a_suggestion(read):
    with pytest.raises(InputError, match="Did you mean 'status'"):
        read("id,status / a,p / b,q", label="staus")
