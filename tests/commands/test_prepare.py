import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csa_dist
from csa_dist.graph import Part, ensure_prepared, open_graph, read_info

NODES = pd.DataFrame({"id": list("abcd"), "x": [1, 5, 2, 4], "y": [0, 1, 1, 0]})
TABLES = {"nodes": NODES, "edges": pd.DataFrame({"u": ["a"], "v": ["b"]}), "label": "y"}


def command(*arguments):
    line = [sys.executable, "-m", "csa_dist", "prepare", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.fixture(scope="module")
def tolokers(shared_data):
    return shared_data / "tables/tolokers"


def test_a_source_gives_the_graph_that_training_would_prepare(tmp_path, capsys):
    location = csa_dist.prepare("demo", out=tmp_path / "g")
    assert read_info(location) == read_info(ensure_prepared("demo"))
    assert "4,000" in capsys.readouterr().err
    assert read_info(csa_dist.prepare(location, out=f"memory://{tmp_path}")) == read_info(location)


def test_tolokers_from_the_command_line(tolokers, tmp_path):
    splits = [f"--splits={tolokers}/splits_{part}.tsv" for part in ("train", "val", "test")]
    tables = ["--nodes", tolokers / "nodes.tsv", "--edges", tolokers / "edges.tsv"]
    result = command(*tables, "--label", "banned", *splits, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    for fact in ("11,758", "519,000", "'education': category", "'1' (2,566)", "Homophily  0.59"):
        assert fact in result.stdout
    test_masks = pd.read_csv(tolokers / "splits_test.tsv", sep="\t", index_col="id")
    assert np.array_equal(open_graph(tmp_path).splits.T == Part.TEST, test_masks)


def test_tolokers_as_a_german_spreadsheet_parquet_and_frames(tolokers, tmp_path):
    def fingerprint(name, nodes, edges):
        location = csa_dist.prepare(nodes=nodes, edges=edges, label="banned", out=tmp_path / name)
        return read_info(location).fingerprint

    nodes = pd.read_csv(tolokers / "nodes.tsv", sep="\t")
    edges = pd.read_csv(tolokers / "edges.tsv", sep="\t")
    for name, frame in (("nodes", nodes), ("edges", edges)):
        text = frame.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
        (tmp_path / f"{name}.csv").write_bytes(f"Toloka export;\r\n\r\n{text};\r\n".encode("utf-8-sig"))
    nodes.to_parquet(tmp_path / "nodes.parquet")
    clean = fingerprint("clean", tolokers / "nodes.tsv", tolokers / "edges.tsv")
    assert fingerprint("excel", tmp_path / "nodes.csv", tmp_path / "edges.csv") == clean
    assert fingerprint("mixed", tmp_path / "nodes.parquet", tolokers / "edges.tsv") == clean
    assert fingerprint("frames", nodes, edges) == clean


def test_bad_input_gets_plain_lines_and_writes_nothing(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,y\na,0\nb,1\n")
    (tmp_path / "edges.csv").write_text("a,b\na,z\n")
    tables = ["--nodes", tmp_path / "nodes.csv", "--edges", tmp_path / "edges.csv"]
    result = command(*tables, "--label", "y", "--out", tmp_path / "g")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 2)
    assert "'z'" in result.stderr
    assert not (tmp_path / "g").exists()


def test_every_table_that_is_given_is_read_and_other_repeats_are_refused(tmp_path):
    files = {"n1": "id,x\na,1\nb,2\nc,4", "n2": "id,y\na,p\nb,q", "e1": "a,b", "e2": "b,c"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    tables = [f"--{'nodes' if name[0] == 'n' else 'edges'}={tmp_path / name}" for name in files]
    assert command(*tables, "--label=y", "--out", tmp_path / "g").returncode == 0
    assert (read_info(tmp_path / "g").num_edges, read_info(tmp_path / "g").num_features) == (4, 1)
    result = command(*tables, "--label=y", "--id", "x", "--id=id", "--out", tmp_path / "h")
    assert result.returncode == 2 and "--id is given 2 times" in result.stderr


def test_a_run_is_followed_to_its_graph_without_torch(tmp_path):
    graph = csa_dist.prepare(**TABLES, out=tmp_path / "old/graph")
    csa_dist.train("default", {"data.source": graph, "train.epochs": 1}, out=tmp_path / "old/run")
    fingerprint = read_info(graph).fingerprint
    (tmp_path / "old").rename(tmp_path / "moved")
    NODES.to_csv(tmp_path / "nodes.csv", index=False)
    (tmp_path / "edges.csv").write_text("u,v\na,b")
    script = "csa_dist.prepare(nodes='nodes.csv', edges='edges.csv', like='moved/run', out='g')"
    root = {"PYTHONPATH": str(Path(csa_dist.__file__).parents[1])}
    line = [sys.executable, "-c", f"import sys, csa_dist; {script}; assert 'torch' not in sys.modules"]
    subprocess.run(line, cwd=tmp_path, env=os.environ | root, check=True)
    assert read_info(tmp_path / "g").fingerprint == fingerprint
    with pytest.raises(csa_dist.InputError, match="is the training graph"):
        csa_dist.prepare(**TABLES, like=tmp_path / "moved/run", out=tmp_path / "moved/graph", overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a SOURCE"),
        ({"nodes": "n.csv"}, "either a SOURCE"),
        ({"source": "demo", "nodes": "n.csv", "edges": "e.csv"}, "either a SOURCE"),
        ({"source": "demo", "label": "y"}, "--label applies only with --nodes"),
        ({"source": "demo", "directed": True}, "--directed applies to"),
        ({"nodes": "n.csv", "edges": "e.csv"}, "--label"),
        ({"source": "demo", "seed": 0}, "--seed applies only"),
        ({"source": "demo", "like": "run"}, "--like applies only"),
        (TABLES | {"root": "data"}, "--root applies only"),
        (TABLES | {"accept_change": "x"}, "only with --like"),
        (TABLES | {"encoding": "cp1252"}, "--encoding is for text files"),
        (TABLES | {"decimal": ","}, "--decimal is for numbers written as text"),
        (TABLES | {"date_order": "dmy"}, "--date-order is for dates"),
        (TABLES | {"categorical": "x", "drop": "x"}, "--categorical names 'x'"),
        (TABLES | {"categorical": "y"}, "--categorical names 'y'"),
    ],
)
def test_refuses(tmp_path, arguments, message):
    with pytest.raises(csa_dist.InputError, match=message):
        csa_dist.prepare(out=tmp_path, **arguments)
