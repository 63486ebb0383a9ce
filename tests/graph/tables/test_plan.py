import numpy as np
import pyarrow as pa
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import describe, find_rows, node_ids, open_graph
from tests.graph.tables.examples import notes, pairs

FILES = {
    "authors.csv": "author_id,age,area\n1,30,no\n2,40,yes\n3,55,no",
    "papers.tsv": "id\tpages\tzip\n1\t8\t7\n2\t12\t9",
    "writes.csv": "paper,author_id,share\n1,1,0.5\n1,2,0.5\n2,3,1",
    "venues.csv": "a,b\n1,KDD\n2,1",
}
DESCRIPTION = """
nodes:
  author: {table: authors.csv, id: author_id, label: area, positive: no}
  paper: {table: papers.tsv, categorical: [zip]}
  venue:
edges:
  writes: {table: writes.csv, from: author, to: paper}
  appears_in: {table: venues.csv, from: paper, src: a, to: venue, dst: b}
directed: yes
"""


@pytest.fixture
def prepare(tmp_path):
    def prepare(description=DESCRIPTION, files=(), out="graph", **options):
        for name, text in (FILES | {"graph.yaml": description} | dict(files)).items():
            (tmp_path / name).write_text(text)
        return open_graph(csa_dist.prepare(tmp_path / "graph.yaml", out=tmp_path / out, **options))

    return prepare


def test_ids_belong_to_their_type(prepare):
    graph = prepare()
    assert (graph.info.node_types, graph.info.edge_types) == (
        ["author", "paper", "venue"],
        ["appears_in", "writes"],
    )
    assert node_ids(graph).to_pylist() == ["1", "2", "3", "1", "2", "1", "KDD"]
    assert [find_rows(graph, [1], kind)[0] for kind in graph.info.node_types] == [0, 3, 5]
    assert pairs(graph) == [(0, 3), (1, 3), (2, 4), (3, 6), (4, 5)] and graph.edge_types.tolist() == [
        1,
        1,
        1,
        0,
        0,
    ]
    assert (graph.info.classes, graph.info.edge_columns) == (["yes", "no"], ["relation", "writes.share"])
    assert graph.features[3, :4].tolist() == [0, -1, 1, 0] and "'paper.zip': category" in describe(graph.info)


def test_the_order_and_spelling_of_keys_change_nothing(prepare):
    lines = DESCRIPTION.replace("table:", "Table:").splitlines()
    reordered = "\n".join(lines[n] for n in (8, 5, 7, 6, 1, 4, 3, 2))
    assert prepare(reordered, out="other").info.fingerprint == prepare().info.fingerprint


def test_the_same_file_serves_a_newer_graph(prepare, tmp_path):
    graph = prepare(drop="share")
    newer = {"authors.csv": "author_id,age\n3,55\n2,40\n1,30\n9,20", "venues.csv": "a,b\n1,WWW\n2,1"}
    other = prepare(files=newer, like=tmp_path / "graph", out="newer")
    assert other.features[[2, 1, 0, 4, 5]].tolist() == graph.features[
        :5
    ].tolist() and "Left out" not in notes(other)
    with pytest.raises(InputError, match="--categorical is settled"):
        prepare(DESCRIPTION.replace("[zip]", "[pages]"), like=tmp_path / "graph", out="other")
    with pytest.raises(InputError, match="the training graph's types"):
        prepare(DESCRIPTION.replace("writes:", "reads:"), like=tmp_path / "graph", out="other")


def test_acm_predicts_its_papers_under_their_own_ids(shared_data, prepare, tmp_path):
    folder = shared_data / "tables/acm"
    graph = prepare(f"""
nodes: {{paper: {{table: {folder}/papers.parquet, label: area}}, author: , subject: }}
edges:
  written_by: {{table: {folder}/paper_author.csv, from: paper, to: author}}
  about: {{table: {folder}/paper_subject.csv, from: paper, to: subject}}
""")
    assert (graph.info.node_type_sizes, graph.info.is_sparse) == ([4019, 7167, 60], True)
    csa_dist.train("demo", {"data.source": tmp_path / "graph", "train.epochs": 1}, out=tmp_path / "run")
    assert csa_dist.predict(tmp_path / "run")["id"].to_pylist() == list(range(4019))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("to: venue", "to: venu", "`to` of edges.appears_in is 'venu', which is no declared type.*'venue'"),
        ("from: author, ", "", "edges.writes needs `from`"),
        ("label:", "labels:", "nodes.author has no key 'labels'. Did you mean 'label'"),
        ("label: area, positive: no", "drop: area", "Exactly one type of node must have a label"),
        ("categorical: [zip]", "label: zip", "Exactly one type"),
        ("categorical: [zip]", "positive: 7", "have no label, so they take no 'positive'"),
        ("categorical: [zip]", "drop: age", "papers.tsv has no column 'age'"),
        ("categorical: [zip]", "split: pages", "says when its nodes came to be"),
        ("categorical: [zip]", "date_order: dmy", "--date-order is for dates"),
        ("  venue:", "  venue:\n  film:", "'film' have no table, and no edges"),
        ("  venue:", "  venue: {id: name}", "need a table, for 'id'"),
        ("  venue:", "  venue: venues.csv", "nodes.venue must hold keys"),
        ("  venue:", "  venue:\n  paper:", "'paper' is given again on line"),
        ("id: author_id", "id: [a, b]", "`id` of nodes.author needs one value"),
        ("id: author_id", "id: ", "needs one value"),
        ("directed: yes", "directed: maybe", "true or false, not 'maybe'"),
        ("directed: yes", "id: id", "--id is given for one table and"),
        ("edges:", "links:", "the top level has no key 'links'"),
        ("src: a, to: venue, dst: b", "to: venue", "Name them with src and dst"),
        (
            "from: author, to: paper",
            "from: paper, src: author_id, to: author, dst: paper",
            "not in the table of 'paper'",
        ),
        ("papers.tsv", "paper.tsv", "paper.tsv does not exist"),
        ("{table: authors", "[table: authors", "not valid YAML"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(prepare, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        prepare(DESCRIPTION.replace(old, new))
    assert not (tmp_path / "graph").exists()


def test_options_from_python_are_read_as_a_files_are(read):
    nodes = "id,u,v,w,y / a,1,2,3,p / b,2,1,5,q / c,7,7,7,p"
    meant = read(nodes, drop=["u", "v"], seed=1)
    for drop in ({"u", "v"}, np.array(["u", "v"])):
        graph = read(nodes, drop=drop, seed="1", directed="false", float16=np.False_)
        assert graph.info.fingerprint == meant.info.fingerprint
    with pytest.raises(InputError, match="`seed` is a whole number"):
        read(nodes, seed=0.5)


def test_columns_to_drop_add_to_those_of_the_description(tmp_path):
    nodes = pa.table({"id": [0, 1, 2], "u": [1, 2, 7], "v": [2, 1, 7], "w": [3, 5, 7], "y": [0, 1, 0]})
    edges = pa.table({"src": [0], "dst": [1]})
    description = {"nodes": {"n": {"table": nodes, "label": "y"}}, "edges": {"e": {"table": edges}}}
    graph = open_graph(csa_dist.prepare(description | {"drop": "u"}, drop="v", out=tmp_path, quiet=True))
    assert graph.info.num_features == 1
