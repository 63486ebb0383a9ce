import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError
from tests.graph.tables.examples import pairs

USERS = pa.table({"user_id": np.arange(1, 101), "y": np.arange(100) % 2})
U, V = np.random.default_rng(0).integers(1, 101, (2, 600))


@pytest.mark.parametrize(
    "edges",
    [
        "key,u,v / 1,15,53 / 2,35,39",
        "15 53 4 / 35 39 5",
        "user,film,stars / 1,tt1,4 / 2,tt2,5",
        "a,b,c / x,1,2",
    ],
)
def test_no_guess_is_made_among_more_than_two_columns(read, edges):
    with pytest.raises(InputError, match="--src and --dst"):
        read(USERS, edges, drop_unknown_edges=True)


def test_ids_that_are_words_show_which_columns_hold_them(read):
    graph = read("id,y / a,p / b,q", "from_day,to_day,payer,payee / 1,2,b,a", directed=True)
    assert pairs(graph) == [(1, 0)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"user_id": U, "film_id": V + V // 3}, "'film_id' may be the wrong one, or name another kind"),
        ({"source": np.arange(1, 601), "target": V}, "'source' may be the wrong one"),
        ({"source": U - 1, "target": V - 1}, "count from another start"),
        ({"source": U + 1, "target": V + 1}, "count from another start"),
        ({"source": 3 * U, "target": 3 * V}, "number the nodes in another way"),
        ({"user_id": U, "film_id": V // 3 + 1}, "'film_id' .* only the ids up to 34"),
        ({":START_ID(User)": U, ":END_ID(Film)": V}, "two kinds of node"),
    ],
)
@pytest.mark.parametrize("drop", [False, True])
def test_ids_that_join_by_accident_are_refused_without_the_advice_to_drop(read, columns, cause, drop):
    with pytest.raises(InputError, match=cause) as refusal:
        read(USERS, pa.table(columns), drop_unknown_edges=drop)
    assert "--drop-unknown-edges" not in str(refusal.value)


def test_naming_the_ends_settles_a_doubt_for_newer_graphs_too(read):
    edges = pa.table({"citing": U, "cited": V + V // 3})
    graph = read(USERS, edges, src="citing", dst="cited", drop_unknown_edges=True)
    assert pairs(read(USERS, edges, like=read.last)) == pairs(graph)


def test_leave_to_drop_a_few_edges_does_not_cover_a_new_numbering(read):
    read(USERS.filter(np.arange(100) != 50), pa.table({"u": U, "v": V}), drop_unknown_edges=True)
    with pytest.raises(InputError, match="count from another start"):
        read(USERS, pa.table({"u": U - 1, "v": V - 1}), like=read.last)


@pytest.mark.parametrize("kept", [np.arange(100) % 10 != 5, np.arange(100) < 90])
def test_nodes_that_were_left_out_get_the_advice(read, kept):
    with pytest.raises(InputError, match="--drop-unknown-edges"):
        read(USERS.filter(kept), pa.table({"u": U, "v": V}))
