import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import csa_dist
from csa_dist import InputError
from csa_dist.graph import Part, find_rows, node_ids, open_graph
from csa_dist.graph.feature_table import as_matrix, dense
from tests.graph.tables.examples import notes

START = pd.Timestamp("2024-01-01")
CUTS = ["2024-03-01", "2024-03-21"]


def tables(seed, first_day, last_day):
    """What happens between two days. Another seed has other scales, words, classes, shops and counts."""
    random, count = np.random.default_rng([seed, first_day]), 40 + seed % 30

    def days(size):
        return START + pd.to_timedelta(random.uniform(first_day, last_day, size).round(3), "D")

    def words(stem, size, kinds=3):
        return [f"{stem}{n}" for n in random.integers(kinds + seed % 4, size=size)]

    def amounts(size):
        return np.where(random.random(size) < seed % 2 / 10, np.nan, random.lognormal(seed % 5, 1, size))

    users = pd.DataFrame({"id": [f"u{first_day}-{n}" for n in range(count)], "joined": days(count)})
    users["age"], users["plan"], users["y"] = amounts(count), words("p", count), words("c", count, 2)
    users["bio"] = [" ".join(words("w", 6, 200)) for _ in range(count)]
    early = [f"u0-{n}" for n in range(20)] + users["id"].tolist()
    pays = pd.DataFrame({"src": random.choice(early, 300), "dst": random.choice(early, 300), "at": days(300)})
    pays["amount"], pays["how"], pays["kind"] = amounts(300), words("h", 300), words("k", 300)
    visits = pd.DataFrame({"user": random.choice(early, 200), "shop": words("s", 200, 8), "at": days(200)})
    return users, pays, visits


def prepared(folder, seeds, **options):
    """The periods' rows are mixed, each keeping its own order."""
    periods = [
        tables(seed, *days) for seed, days in zip(seeds, [(0, 59.9), (60, 79.9), (80, 99)], strict=True)
    ]
    users, pays, visits = (
        pd.concat(parts[::-1]).sort_index(kind="stable") for parts in zip(*periods, strict=True)
    )
    description = {
        "nodes": {"user": {"table": users, "label": "y", "split": "joined", "split_at": CUTS}, "shop": {}},
        "edges": {
            "pays": {"table": pays, "from": "user", "to": "user", "edge_type": "kind"},
            "visits": {"table": visits, "from": "user", "to": "shop"},
        },
        "edge_time": "at",
    }
    return open_graph(csa_dist.prepare(description, out=folder, overwrite=True, quiet=True, **options))


def all_that_is_read(graph):
    present = graph.num_present
    assert graph.offsets[present] == graph.num_edges and not as_matrix(graph.table)[present:].sum()
    arrays = {
        "features": dense(as_matrix(graph.table)),
        "ids": np.array(node_ids(graph)),
        "splits": graph.splits[0],
    }
    arrays |= {name: getattr(graph, name) for name in ("labels", "node_types", "offsets")}
    edges = {name: getattr(graph, name).tolist() for name in ("neighbours", "edge_features")}
    edges["types"] = [graph.info.edge_types[number] for number in graph.edge_types]
    return (
        {name: array[:present].tolist() for name, array in arrays.items()},
        edges,
        graph.info.classes,
        graph.info.is_sparse,
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(st.lists(st.integers(0, 10**6), min_size=5, max_size=5, unique=True), st.booleans())
def test_nothing_after_a_cut_reaches_the_snapshot_before_it(tmp_path, seeds, directed):
    a, b, c, other_b, other_c = seeds
    graph, last_changed, both_changed = (
        prepared(tmp_path / str(place), each, directed=directed)
        for place, each in enumerate([(a, b, c), (a, b, other_c), (a, other_b, other_c)])
    )
    assert all_that_is_read(graph.seen_by(Part.TRAIN)) == all_that_is_read(both_changed.seen_by(Part.TRAIN))
    assert all_that_is_read(graph.seen_by(Part.VALID)) == all_that_is_read(last_changed.seen_by(Part.VALID))
    assert all_that_is_read(graph.seen_by(Part.VALID)) != all_that_is_read(both_changed.seen_by(Part.VALID))
    assert graph.seen_by(Part.TRAIN).num_edges < graph.seen_by(Part.VALID).num_edges < graph.num_edges


def test_tables_like_themselves_give_the_same_graph(tmp_path):
    graph = prepared(tmp_path / "first", [1, 2, 3], float16=True)
    again = prepared(tmp_path / "again", [1, 2, 3], like=tmp_path / "first")
    assert again.info.fingerprint == graph.info.fingerprint and "has changed" not in notes(again)


def test_bitcoin_otcs_training_snapshot_owes_nothing_to_later_rows(shared_data, read):
    folder, options = shared_data / "tables/bitcoin_otc", {"label": "distrusted", "split": "joined"}
    options |= {"src": "rater", "dst": "ratee", "edge_time": "time", "drop": "rating"}
    graph = read(folder / "accounts.csv", folder / "ratings.csv.gz", **options)
    assert graph.info.split_sizes == [(3515, 1171, 1172)]
    accounts, ratings = pd.read_csv(folder / "accounts.csv"), pd.read_csv(folder / "ratings.csv.gz")
    is_later = find_rows(graph, accounts["id"]) >= graph.seen_by(Part.TRAIN).num_present
    accounts.loc[is_later & accounts["distrusted"].notna(), "distrusted"] = "yes"
    other = read(accounts, ratings[(ratings["time"] < "2013-03-09") | (ratings["rating"] > 1)], **options)
    for name in ("offsets", "neighbours", "edge_features", "table"):
        assert np.array_equal(*(getattr(each.seen_by(Part.TRAIN), name) for each in (graph, other)))


NODES = "id,day,y / " + " / ".join(f"{n},{13 + n}/01/2024,{n % 2}" for n in reversed(range(10))) + " / 10,,0"
EDGES = "src,dst,sent / 0,1,2024-01-14 / 0,2,2024-01-20 / 0,9,2024-01-15 / 10,1,2024-01-19"


def test_dates_split_the_labelled_nodes_and_edges_wait_for_their_ends(read):
    graph = read(NODES, EDGES, split="day", edge_time="sent")
    assert node_ids(graph).to_pylist() == [5, 4, 3, 2, 1, 0, 7, 6, 10, 9, 8]
    assert graph.splits.tolist() == [[1] * 6 + [2, 2, 0, 3, 3]]
    assert [graph.seen_by(part).num_edges for part in (Part.TRAIN, Part.VALID, Part.TEST)] == [2, 6, 8]
    untimed = read(NODES, EDGES, split="day", drop="sent", split_at=["15/01/2024", "16/01/2024"])
    assert untimed.splits.tolist() == [[3] * 7 + [2, 1, 1, 0]] and untimed.seen_by(Part.TRAIN) is untimed


def test_times_may_be_numbers(read):
    nodes = "id,year,y / 0,2001,p / 1,2001,q / 2,2002,p / 3,2003,q"
    graph = read(
        nodes, "u,v,year / 0,1,2001 / 0,1,2002", split="year", split_at=[2002, 2003], edge_time="year"
    )
    assert graph.splits.tolist() == [[1, 1, 2, 3]] and graph.info.snapshot_nodes == [2, 3]
    with pytest.raises(InputError, match="same unit"):
        read(nodes, "u,v,t / 0,1,1 / 0,1,20", split="year", split_at=[2002, 2003], edge_time="t")
    amounts = read(nodes, "u,v,paid / 0,1,5 / 0,2,2002 / 0,3,9000", split="year", split_at=[2002, 2003])
    assert "paid" in amounts.info.edge_columns
    assert "training sees the edges of all times" in notes(read(nodes, "u,v,t / 0,1,1", edge_time="t"))


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (EDGES, {}, "(?s)ambiguous.*--edge-time 'sent'.*--drop 'sent'"),
        ("src,dst,timestamp / 0,1,1705190400 / 0,2,1705276800", {}, "ambiguous"),
        ("src,dst,sent / 0,1,1705190400000 / 0,2,1705276800000", {}, "ambiguous"),
        ("src,dst,createdAt / 0,1,7 / 0,2,30", {}, "ambiguous"),
        ("src,dst,Day / 0,1,14 / 0,2,20", {}, "ambiguous"),
        ("src,dst,sent / 0,1,Sun Jan 14 04:33:08 2024 / 0,2,Sat Jan 20 01:00:00 2024", {}, "ambiguous"),
        ("src,dst,t / 0,1,1705190400", {"edge_time": "t"}, "both be dates, or both numbers"),
        (EDGES + " / 1,2,", {"edge_time": "sent"}, "no time in data row 5"),
        ("0,1", {"split_at": ["2024-01-15"]}, "--split-at twice"),
        ("0,1", {"split_at": ["2024-01-17", "2024-01-15"]}, "the earlier one first"),
        ("0,1", {"split_at": ["2024-01-15", "2025-01-01"]}, "no test nodes"),
        ("0,1", {"split_at": ["2024-01-15", "2024-01-17"], "split": []}, "--split-at needs --split"),
        ("src,dst,t / 0,1,2025-01-01", {"edge_time": "t"}, "training would see none"),
        ("0,1", {"seed": 1}, "--seed draws a split"),
    ],
)
def test_refuses(read, edges, options, message):
    with pytest.raises(InputError, match=message):
        read(NODES, edges, **{"split": "day"} | options)
