import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import csa_dist
from csa_dist import InputError
from csa_dist.graph import build_graph

RANDOM = np.random.default_rng(0)
EDGES, NOISE, Y = np.array([[0], [1]]), RANDOM.normal(size=(300, 4)), RANDOM.integers(3, size=300)
SEVERAL = RANDOM.integers(2, size=(300, 5))


@pytest.mark.parametrize(
    ("copy", "labels", "named"),
    [
        (Y, Y, "4"),
        (np.array([0.7, -3, 0.1])[Y], Y, "4"),
        (np.eye(3)[Y], Y, "4.*5.*6"),
        (Y, np.where(np.arange(300) % 2, Y, -1), "4"),
        (1 - SEVERAL[:, 3], SEVERAL, "4"),
    ],
)
def test_a_copy_is_refused_by_its_place(copy, labels, named):
    features = np.column_stack([NOISE, copy])
    with pytest.raises(InputError, match=rf"column\(s\) '?{named}'?, counted from 0"):
        build_graph(EDGES, features, labels)
    assert build_graph(EDGES, features, labels, for_training=False).num_nodes == 300


@pytest.mark.parametrize("feature", [Y + NOISE[:, 0] / 100, Y == 0, np.append(Y[:-1], 9), np.eye(300)])
def test_an_easy_task_is_no_copy(feature):
    assert build_graph(EDGES, np.column_stack([NOISE, feature]), Y).num_nodes == 300


@given(st.integers(4, 16), st.integers(0, 2**32))
def test_a_tiny_table_or_a_few_rare_nodes_prove_nothing(rows, seed):
    labels = np.random.default_rng(seed).permutation(np.arange(rows) % 2)
    assert build_graph(EDGES, labels, labels).num_nodes == rows
    rare = np.append(np.arange(rows), np.zeros(300 - rows, int))
    assert build_graph(EDGES, np.eye(300), rare).num_nodes == 300


def test_a_tables_column_is_named_with_advice_that_works(tmp_path):
    columns = {"id": range(300), "kind": RANDOM.choice(["a", "b"], 300), "y": Y}
    nodes = pa.table(columns | {"outcome": np.array(["won", "lost", "open"])[Y], "age": NOISE[:, 0]})
    arguments = {"nodes": nodes, "edges": pa.table({"src": [0], "dst": [1]}), "label": "y", "out": tmp_path}
    with pytest.raises(InputError, match=r"Add --drop 'outcome'\.$"):
        csa_dist.prepare(**arguments)
    assert csa_dist.prepare(**arguments, drop="outcome") == str(tmp_path)


def prepare_accounts(out, node_columns=(), edge_columns=(), **options):
    nodes = pa.table({"id": range(300), "status": np.where(Y > 0, "ok", "fraud"), **dict(node_columns)})
    edges = pa.table({"src": range(300), "dst": np.roll(range(300), 1), **dict(edge_columns)})
    return csa_dist.prepare(nodes=nodes, edges=edges, label="status", out=out, quiet=True, **options)


@pytest.mark.parametrize("words", [["stolen", "fake"], [f"card {n} was stolen" for n in range(300)]])
def test_words_that_only_one_class_has_are_a_copy(tmp_path, words):
    reasons = np.where(Y > 0, "", np.resize(words, 300))
    with pytest.raises(InputError, match="--drop 'reason'"):
        prepare_accounts(tmp_path, {"reason": reasons})
    prepare_accounts(tmp_path, {"reason": np.where(np.arange(300) % 5, reasons, words[0])})


@pytest.mark.parametrize("cells", [np.where(Y > 0, "OK", "fraud"), Y > 0])
def test_the_labels_column_in_an_edge_list_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match="--drop 'Status'"):
        prepare_accounts(tmp_path / "refused", edge_columns={"Status": cells})
    prepare_accounts(tmp_path / "dropped", edge_columns={"Status": cells}, drop="Status")
    prepare_accounts(tmp_path / "other", edge_columns={"Status": np.where(Y > 1, "ok", "pending")})
