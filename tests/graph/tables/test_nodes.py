import pyarrow as pa
import pytest

from csa_dist import InputError
from csa_dist.graph import node_ids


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
        ("id,yy / a,p", "no column 'y'.*Did you mean 'yy'"),
        ("y,user / p,a / q,b", "holds the ids"),
        (pa.table({"id": [0.5, 1.0], "y": [0, 1]}), "cannot be ids"),
        (pa.table({"id": [2.0**53, 1.0], "y": [0, 1]}), "too large to be exact"),
    ],
)
def test_refuses(read, nodes, message):
    with pytest.raises(InputError, match=message):
        read(nodes)
