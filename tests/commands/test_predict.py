import csv
import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import csa_dist
import csa_dist.cli.predict
from csa_dist import InputError
from csa_dist.cli.app import app
from csa_dist.prediction import writing
from csa_dist.storage import Folder
from tests.prediction.shop import ODD_IDS, tables, trained

NODES, EDGES = tables()
EVERYTHING = {"explain": 3, "embeddings": True}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("shop"), NODES, EDGES)[0]


@pytest.fixture(scope="module")
def whole(run):
    return csa_dist.predict(run, **EVERYTHING)


def rows_of(path, **dialect):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **dialect))


def assert_same(table, wanted):
    assert table.schema == wanted.schema
    for name in wanted.column_names:
        ours, theirs = (pc.list_flatten(t[name]) if name == "embedding" else t[name] for t in (table, wanted))
        if pa.types.is_floating(theirs.type):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        else:
            assert ours.equals(theirs), name


def test_every_node_comes_back_under_its_own_id_and_label(run, whole, tmp_path):
    assert whole.column_names[:2] == ["id", "prediction"]
    assert whole["id"].to_pylist() == NODES["id"].to_pylist()
    assert pc.mean(pc.equal(whole["prediction"], NODES["kind"])).as_py() > 0.9
    csa_dist.predict(run, out=tmp_path / "p.parquet", **EVERYTHING)
    assert pq.read_table(tmp_path / "p.parquet").to_pydict() == whole.to_pydict()


@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("P.TSV", "\t")])
def test_text_stays_text_in_a_spreadsheet(run, whole, tmp_path, capsys, name, separator):
    csa_dist.predict(run, out=tmp_path / name, **EVERYTHING)
    rows = rows_of(tmp_path / name, delimiter=separator)
    escaped = {"=1+1": "'=1+1", "@me": "'@me", "'=2": "''=2"}
    assert [row["id"] for row in rows[: len(ODD_IDS)]] == [escaped.get(text, text) for text in ODD_IDS]
    assert {row["prediction"] for row in rows} == {"'=SUM(1)", "ok", "<i>fraud</i>"}
    assert not [cell for row in rows for cell in (*row, *row.values()) if cell.startswith(("=", "@"))]
    assert np.float32(rows[5]["embedding_8"]) == whole["embedding"][5][7].as_py()
    assert "--exact-text" in capsys.readouterr().err
    csa_dist.predict(run, out=tmp_path / name, exact_text=True)
    assert [row["id"] for row in rows_of(tmp_path / name, delimiter=separator)] == NODES["id"].to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "007\nn299\n7\n007\n",
        "id\n007\nn299\n7\n007",
        "\ufeffID\r\n007\r\nn299\r\n\r\n7\r\n007\r\n",
        "To check\n\nscore;Id\n1,5;007\n2;n299\n3;7\n4;007\n",
    ],
)
def test_chosen_nodes_keep_their_order(run, whole, tmp_path, text):
    (tmp_path / "ids.csv").write_text(text, encoding="utf-8", newline="")
    assert_same(csa_dist.predict(run, nodes=tmp_path / "ids.csv", **EVERYTHING), whole.take([0, 299, 1, 0]))


def test_nodes_are_chosen_by_list_table_or_part(run, whole):
    assert_same(csa_dist.predict(run, ids=["Zoë", 7], **EVERYTHING), whole.take([5, 1]))
    assert_same(csa_dist.predict(run, nodes=NODES.slice(298), **EVERYTHING), whole.slice(298))
    assert_same(csa_dist.predict(run, part="Test", **EVERYTHING), whole.filter(pc.field("split") == "test"))


def test_chunks_change_nothing(run, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK_CELLS", 900)
    monkeypatch.setitem(csa_dist.inference.exact.CHUNK_BYTES, "cpu", 3000)
    csa_dist.predict(run, out=tmp_path / "p.parquet", attention=tmp_path / "a.csv", **EVERYTHING)
    assert pq.ParquetFile(tmp_path / "p.parquet").num_row_groups > 5
    assert_same(pq.read_table(tmp_path / "p.parquet").cast(whole.schema), whole)
    assert (tmp_path / "a.csv").read_text().count("source,target") == 1


@pytest.mark.ray
def test_two_workers_write_what_one_does(run, whole, tmp_path):
    csa_dist.predict(run, attention=tmp_path / "one.parquet")
    files = {"out": tmp_path / "p.parquet", "attention": tmp_path / "two.parquet"}
    csa_dist.predict(run, ["cluster.workers=2", "cluster.threads=1"], **files, **EVERYTHING)
    assert_same(pq.read_table(files["out"]).cast(whole.schema), whole)
    assert_same(pq.read_table(files["attention"]), pq.read_table(tmp_path / "one.parquet"))


def test_the_command_line_reads_and_writes_urls(run, tmp_path):
    remote = Folder.at(f"memory://{tmp_path.name}")
    remote.fs.put(str(run), remote.file("run"), recursive=True)
    options = ["--id", "007", "--id", "NA", "--no-probabilities"]
    outcome = CliRunner().invoke(app, ["predict", f"{remote}/run", "--out", f"{remote}/p.csv", *options])
    assert outcome.exit_code == 0, outcome.exception
    lines = remote.read("p.csv").decode().splitlines()
    assert lines[0] == "id,prediction,split" and [line[:5] for line in lines[1:]] == ['"007"', '"NA",']
    assert remote.names() == ["p.csv", "run"]


def test_a_newer_graph_is_read_with_the_training_graphs_encodings(run, whole, tmp_path):
    newcomers = pa.table({"id": ["new", "newer"], "age": [64.0, 9000.0], "views": [3000.0, 1e12]})
    nodes = pa.concat_tables([newcomers, NODES.drop_columns("kind")])
    edges = pa.concat_tables([EDGES, pa.table({"from": ["new"], "to": ["n299"]})])
    newer = csa_dist.prepare(nodes=nodes, edges=edges, like=run, out=tmp_path / "newer", quiet=True)
    table = csa_dist.predict(run, graph=newer, part="unlabelled")
    assert table["id"][:2].to_pylist() == ["new", "newer"]
    assert table["prediction"][0].as_py() == "<i>fraud</i>"
    np.testing.assert_allclose(table["probability_ok"][2:-1], whole["probability_ok"][:-1], atol=1e-5)


@pytest.mark.parametrize("labelled", [0, 30, 300])
def test_label_input_is_carried_to_a_newer_graph_by_id(tmp_path, labelled):
    run, _ = trained(tmp_path, NODES, EDGES, overrides={"model.name": "unimp", "model.label_share": 0.5})
    backwards = np.arange(len(NODES))[::-1]
    kinds = pc.if_else(np.arange(len(NODES)) < labelled, NODES["kind"], None)
    nodes = NODES.set_column(3, "kind", kinds).take(backwards)
    newer = csa_dist.prepare(nodes=nodes, edges=EDGES, like=run, out=tmp_path / "g", quiet=True)
    before, after = csa_dist.predict(run), csa_dist.predict(run, graph=newer).take(backwards)
    assert_same(after.drop_columns("split"), before.drop_columns("split"))


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        (tables(seed=1)[0], {}, "scaled or encoded in another way"),
        (NODES.rename_columns({"age": "years"}), {}, "differ in the columns 'age', 'years'"),
        (NODES.set_column(3, "kind", pc.utf8_upper(NODES["kind"])), {}, "its classes are"),
        (NODES, {"directed": True}, "directed"),
    ],
)
def test_a_graph_with_other_columns_or_encodings_is_refused(run, tmp_path, nodes, options, message):
    other = csa_dist.prepare(
        nodes=nodes, edges=EDGES, label="kind", out=tmp_path / "g", quiet=True, **options
    )
    with pytest.raises(InputError, match=f"(?s){message}.*--like"):
        csa_dist.predict(run, graph=other)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "p.xlsx"}, "end p.xlsx in .parquet"),
        ({"out": "p.csv", "attention": "p.csv"}, "two files"),
        ({"out": "ids.csv/p.csv"}, "Cannot write"),
        ({"ids": ["07"]}, "not in the graph .* '07'"),
        ({"ids": []}, "empty"),
        ({"nodes": "ids.csv"}, "If 'user' is a header"),
        ({"nodes": ["7"]}, "as `ids`"),
        ({"ids": ["7"], "part": "test"}, "not several"),
        ({"part": "tset"}, "Did you mean 'test'"),
        ({"part": "unlabelled"}, "no unlabelled nodes"),
        ({"explain": 101}, "up to 100"),
        ({"explain": 1, "layer": 3}, "layers 1 to 2"),
        ({"layer": 1}, "only with --explain"),
        ({"overrides": ["data.source=demo"]}, "only cluster.* --graph"),
        ({"graph": "demo"}, "prepared from tables"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.csv").write_text("user\n007\n")
    with pytest.raises(InputError, match=message):
        csa_dist.predict(run, **arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["ids.csv"]


@pytest.mark.parametrize("name", ["nodes.csv", "nodes.parquet"])
def test_only_earlier_predictions_are_replaced_unasked(run, tmp_path, name):
    out = tmp_path / name
    out.write_text("id,age\n1,2\n") if name.endswith("csv") else pq.write_table(NODES, out)
    before = out.read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        csa_dist.predict(run, out=out)
    assert out.read_bytes() == before
    csa_dist.predict(run, out=out, overwrite=True)
    everyone = out.stat().st_size
    csa_dist.predict(run, out=out, ids=["7"])
    assert out.stat().st_size < everyone


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_predictions_that_were_edited_are_the_users(run, tmp_path, scheme):
    folder = Folder.at(f"{scheme}{tmp_path}")
    for _ in range(2):
        csa_dist.predict(run, out=f"{folder}/p.csv", ids=["007"])
    edited = folder.read("p.csv").replace(b"007", b"008")
    folder.write("p.csv", edited)
    with pytest.raises(InputError, match="--overwrite"):
        csa_dist.predict(run, out=f"{folder}/p.csv")
    assert folder.read("p.csv") == edited


@pytest.mark.parametrize(("nodes", "out"), [("p.csv", "p.csv"), ("p.csv", "link.csv"), (".", "p.csv")])
def test_its_own_input_is_never_replaced(run, tmp_path, nodes, out):
    csa_dist.predict(run, out=tmp_path / "p.csv", ids=["007"])
    (tmp_path / "link.csv").symlink_to("p.csv")
    with pytest.raises(InputError, match="own input"):
        csa_dist.predict(run, nodes=tmp_path / nodes, out=tmp_path / out, overwrite=True)


def test_a_link_and_a_private_mode_survive(run, tmp_path):
    file, link = tmp_path / "p.csv", tmp_path / "latest.csv"
    link.symlink_to("p.csv")
    csa_dist.predict(run, out=link)
    file.chmod(0o600)
    csa_dist.predict(run, out=link, ids=["007"])
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o600 and len(rows_of(file)) == 1
    with pytest.raises(InputError, match="need two files"):
        csa_dist.predict(run, out=link, attention=file)
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(InputError, match="Name a file"):
        csa_dist.predict(run, out=tmp_path / "pipe.csv", overwrite=True)


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_an_interrupted_prediction_leaves_the_earlier_file(run, tmp_path, monkeypatch, scheme):
    folder, pieces = Folder.at(f"{scheme}{tmp_path}"), writing._Pieces.pieces
    csa_dist.predict(run, out=f"{folder}/p.parquet")
    before = folder.read("p.parquet")

    def interrupted(tables, nodes, is_first):
        if not is_first:
            raise KeyboardInterrupt
        return pieces(tables, nodes, is_first)

    monkeypatch.setattr(writing, "CHUNK_CELLS", 900)
    monkeypatch.setattr(writing._Pieces, "pieces", interrupted)
    with pytest.raises(KeyboardInterrupt):
        csa_dist.predict(run, out=f"{folder}/p.parquet")
    assert folder.names() == ["p.parquet"] and folder.read("p.parquet") == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", None, "not a run"),
        ("model.safetensors", None, "not finished"),
        ("model.safetensors", "\x80\x04 a pickle", "damaged"),
        ("config.yaml", "model: {name: gatv2, heads: 64, width: 4096, layers: 16}", "does not fit"),
        ("run.json", json.dumps({"format": 1, "graph": "/nowhere"}), "Give a graph with --graph"),
        ("run.json", json.dumps({"format": 1, "graph": "reference::memory://x"}), "only you should name"),
    ],
)
def test_a_damaged_run_is_refused(run, tmp_path, name, content, message):
    file = shutil.copytree(run, tmp_path / "run") / name
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(InputError, match=message):
        csa_dist.predict(file.parent)


def test_a_data_set_is_found_again_without_its_cache(tmp_path, monkeypatch):
    csa_dist.train("demo", ["train.max_steps=2"], out=tmp_path / "run")
    monkeypatch.setenv("CSA_DIST_CACHE", str(tmp_path / "another machine"))
    assert csa_dist.predict(tmp_path / "run", ids=np.array([3, 1]))["id"].to_pylist() == [3, 1]


def test_edges_keep_the_names_of_their_types(tmp_path):
    edges = EDGES.append_column("how", pa.array(np.where(np.arange(len(EDGES)) % 2, "pays", "calls")))
    run, _ = trained(tmp_path, NODES, edges, overrides={"train.epochs": 1}, edge_type="how", directed=True)
    csa_dist.predict(run, attention=tmp_path / "a.parquet")
    found = pq.read_table(tmp_path / "a.parquet", columns=["source", "target", "type"]).to_pylist()
    wanted = {tuple(edge.values()) for edge in edges.to_pylist() if edge["from"] != edge["to"]}
    assert {tuple(edge.values()) for edge in found} == wanted
