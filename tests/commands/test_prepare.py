import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import csa_dist
from csa_dist.graph import Part, ensure_prepared, open_graph, read_info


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a SOURCE"),
        ({"nodes": "n.csv"}, "either a SOURCE"),
        ({"source": "demo", "nodes": "n.csv", "edges": "e.csv"}, "either a SOURCE"),
        ({"source": "demo", "label": "y"}, "--label applies only with --nodes"),
        ({"source": "demo", "directed": True}, "--directed applies to"),
        ({"nodes": "n.csv", "edges": "e.csv"}, "--label"),
    ],
)
def test_refuses(tmp_path, arguments, message):
    with pytest.raises(csa_dist.InputError, match=message):
        csa_dist.prepare(out=tmp_path, **arguments)
