import shutil

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from csa_dist import InputError
from csa_dist.graph import Part, save_graph
from csa_dist.graph.tables.description import tables_difference
from tests.graph.tables.examples import notes, pairs

TRAINING = 'id,age,city,v,y / a,20,Oslo,"[0,2]",ok / b,40,Rome,"[2,0]",bad / c,,Oslo,"[1,1]",ok'
EDGES = "payee,payer / a,b"
TRAIN, VALID, TEST, UNUSED = Part.TRAIN, Part.VALID, Part.TEST, Part.UNUSED


@pytest.fixture
def trained(read):
    return read(TRAINING, EDGES, src="payer", dst="payee", directed=True), read.last


def run_on(location, graph, folder):
    folder.mkdir()
    (folder / "graph.json").write_text(graph.info.model_dump_json())
    (folder / "run.json").write_text(f'{{"format": 1, "graph": "{location}"}}')
    return folder


def test_a_newer_graph_is_encoded_as_the_training_graph_was(read, trained):
    graph, location = trained
    nodes = 'City,v,id,extra,age / Lima,"[1,3]",z,1,1e9 / ROME,"[2,0]",b,2,40'
    newer = read(nodes, "payer,payee / z,b", like=location)
    assert (tables_difference(graph.info, newer.info), newer.info.classes) == (None, ["ok", "bad"])
    assert newer.features.tolist() == [
        [10, 0, 0, 0, 0, pytest.approx(2 * 1.5**0.5)],
        graph.features[1].tolist(),
    ]
    assert (newer.info.directed, newer.labels.tolist(), newer.splits.any()) == (True, [-1, -1], False)


def test_edges_run_as_they_did(read, trained):
    graph, location = trained
    assert pairs(read(TRAINING, EDGES, like=location)) == pairs(graph) == [(1, 0)]
    assert pairs(read(TRAINING, "to,by / a,b", like=location, src="by", dst="to")) == [(1, 0)]
    assert "the other way" in tables_difference(graph.info, read(TRAINING, EDGES, directed=True).info)


CELLS = {
    "thousands": ["1.234", "2.500", "1.234.567", "", "7"],
    "decimal": ["1,234", "0,5", "NA", "3"],
    "day": ["01/02/2024", "13/02/2024", "05/06/2023", ""],
    "code": ["1.0", "1", "x", "[x]", "NA", "true", "", "01/02/2024", "train"],
    "tags": ["['a', '2']", "['3']", "[]", ""],
    "vector": ["[1, 0]", "(2, 3)", ""],
    "fold": ["train", "test", "val", ""],
}
LABELS = [["1.0", "2", "x", "X", ""], ["0", "1.0", "NA"], ["p;q", "q", "[r]", ""], ["[0, 1]", "[1, 1]", ""]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(LABELS), st.sampled_from([*CELLS, "y"]), st.booleans())
def test_any_subset_of_a_tables_rows_gives_the_same_rows(read, seed, labels, chooser, is_one_row):
    random = np.random.default_rng(seed)
    columns = {"name": [f"Zoë{n}" for n in range(80)], "user": [f"{n:03}" for n in range(80)]}
    columns |= {name: random.choice(cells, 80) for name, cells in (CELLS | {"y": labels}).items()}
    lines = np.array(["\t".join(row) for row in zip(*columns.values(), strict=True)])

    def tables(rows):
        edges = [f"{rows[0]:03};1,500;{row:03}" for row in rows]
        return [
            "\n".join(text).encode("cp1252")
            for text in (["\t".join(columns), *lines[rows]], ["b;w;a", *edges])
        ]

    options = {"id": "user", "src": "a", "dst": "b", "directed": True, "edge_weight": "w", "decimal": ","}
    options |= {
        "encoding": "cp1252",
        "label_separator": ";" if "q" in labels else None,
        "categorical": "code",
    }
    whole = read(*tables(np.arange(80)), **options)
    location = read.last
    assert read(*tables(np.arange(80)), like=location).info.fingerprint == whole.info.fingerprint

    rows = np.flatnonzero(columns[chooser] == random.choice(columns[chooser]))[::-1][
        : 1 if is_one_row else None
    ]
    part = read(*tables(rows), like=location)
    own = -len(whole.info.derivation.node_scales["node"])  # the others are totals over the edges
    assert np.array_equal(part.features[:, :own], whole.features[rows, :own])
    assert np.array_equal(part.labels, whole.labels[rows])
    assert np.array_equal(part.splits, whole.splits[:, rows])
    assert pairs(part) == [(row, 0) for row in range(1, len(rows))]


@pytest.fixture
def roles(read):
    """A graph of a, b, c, d in the four roles, and e with no label."""
    nodes = "id,split,y / a,train,p / b,val,q / c,test,p / d,,q / e,, / f,train,q"
    return read(nodes), read.last


NEWER = "id,y / new,p / e,q / d,q / c,p / b,q / a,p / newest,"


def test_nodes_keep_their_roles_and_only_new_labels_are_for_testing(read, roles, tmp_path):
    for like in (roles[1], run_on(roles[1], roles[0], tmp_path / "run")):
        assert read(NEWER, like=like).splits.tolist() == [[TEST, TEST, UNUSED, TEST, VALID, TRAIN, UNUSED]]


def test_a_split_of_ones_own_cannot_test_on_what_was_learnt(read, roles):
    newer = read("id,split,y / a,test,p / b,test,q / c,train,p / new,val,p / newer,,q", like=roles[1])
    assert newer.splits.tolist() == [[TRAIN, VALID, TRAIN, VALID, TEST]]
    assert "2 training or validation node(s) keep that role" in notes(newer)


def test_without_the_training_graph_no_node_is_for_testing(read, roles, tmp_path):
    run = run_on(roles[1], roles[0], tmp_path / "run")
    shutil.rmtree(roles[1])
    newer = read(NEWER, like=run)
    assert not newer.splits.any() and "The training graph is gone" in notes(newer)


def test_yesterdays_graph_cannot_vouch_that_a_node_is_new(read, roles):
    read(NEWER, like=roles[1])
    assert read("id,y / a,p / b,q / f,q", like=read.last).splits.tolist() == [[TRAIN, VALID, UNUSED]]


def test_unknown_labels_are_ignored_unless_most_are(read, roles):
    newer = read("id,y / a,q / b,r", like=roles[1])
    assert newer.labels.tolist()[1] == -1 and "training graph lacks, such as 'r'" in notes(newer)
    recoded = pa.table({"id": list("abcdefgh"), "y": [0, 1] * 4})
    with pytest.raises(InputError, match=r"(?s)'y' has changed.*--accept-change"):
        read(recoded, like=roles[1])
    assert (read(recoded, like=roles[1], accept_change="y").labels == -1).all()


def test_todays_utf_8_is_not_read_in_yesterdays_encoding(read):
    read("id,y / a,p / b,q / Zoë,p".replace(" / ", "\n").encode("cp1252"), encoding="cp1252")
    with pytest.raises(InputError, match="Give --encoding utf-8"):
        read("id,y / a,p / b,q / Zoë,p", like=read.last)


def test_numbered_columns_may_not_move(read):
    read("101,0.5,p / 102,0.7,q", "101,102", label="3")
    with pytest.raises(InputError, match="more numbered columns"):
        read("101,0.1,0.5,p / 102,0.2,0.7,q", "101,102", like=read.last)


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "message"),
    [
        ("id,city,v / a,, / b,,", EDGES, {}, "no column 'age'"),
        ("id,age,city,v / a,old,, / b,1,,", EDGES, {}, "'old' in data row 1"),
        ("id,age,city,v / a,2024-01-01,, / b,,,", EDGES, {}, "another kind"),
        ("id,age,city,v / a,1,,[1] / b,1,,[2]", EDGES, {}, "must all have 2 numbers"),
        ("id,age,city,v / a,1,,3 / b,1,,4", EDGES, {}, "another kind"),
        (TRAINING.replace("id", "user"), EDGES, {}, "no column 'id' .--id"),
        (TRAINING, "a,b", {}, "no column 'payer' .--src"),
        (TRAINING, EDGES, {"src": "payee", "dst": "payer"}, "--src is settled"),
        (TRAINING, EDGES, {"categorical": ["age"]}, "--categorical is settled"),
        (TRAINING, EDGES, {"seed": 0}, "--seed is settled"),
        (TRAINING, EDGES, {"drop": ["age"]}, "--drop"),
        (TRAINING, EDGES, {"accept_change": ["aeg"]}, "no column 'aeg'"),
    ],
)
def test_refuses(read, trained, nodes, edges, options, message):
    with pytest.raises(InputError, match=message):
        read(nodes, edges, like=trained[1], **options)


def test_refuses_a_graph_that_came_from_no_tables(read, small_graph, tmp_path):
    with pytest.raises(InputError, match="prepared from tables"):
        read(TRAINING, like=save_graph(small_graph, tmp_path / "demo"))
