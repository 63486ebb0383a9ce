import subprocess
import sys
from pathlib import Path

import pytest

from csa_dist import InputError
from csa_dist.graph import ensure_prepared, open_graph, save_graph

ENSURE = "import sys; from csa_dist.graph import ensure_prepared; print(ensure_prepared(sys.argv[1]))"


def test_a_prepared_graph_is_used_where_it_lies(small_graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_graph(small_graph, "g")
    assert ensure_prepared("g") == ensure_prepared(Path("g")) == str(tmp_path / "g")


def test_a_runs_folder_does_not_hide_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").mkdir()
    assert ensure_prepared("demo") == ensure_prepared("DEMO")


def test_changed_files_are_never_served_stale(write_ogb, cache):
    first = open_graph(ensure_prepared(write_ogb()))
    second = open_graph(ensure_prepared(write_ogb({"raw/node-label": "0\n1\n2\n1\n0\n"})))
    assert (first.labels.tolist(), second.labels.tolist()) == ([0, 1, 2, 0, 1], [0, 1, 2, 1, 0])


def test_a_damaged_entry_is_made_again(cache):
    location = ensure_prepared("demo")
    next(Path(location).glob("features*")).write_bytes(b"")
    assert open_graph(ensure_prepared("demo")).num_nodes == 4000


def test_concurrent_processes_prepare_once_after_one_was_killed(write_ogb, cache):
    folder = str(write_ogb())
    die_midway = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); "
    assert subprocess.run([sys.executable, "-c", die_midway + ENSURE, folder]).returncode == -9
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", ENSURE, folder], **pipes) for _ in range(3)]
    locations, notes = zip(*(process.communicate() for process in processes), strict=True)
    assert len(set(locations)) == 1
    assert "".join(notes).count("Preparing") == 1
    assert open_graph(locations[0].strip()).num_nodes == 5
    assert not list(cache.rglob("*.partial"))


def test_a_warm_call_imports_nothing_heavy(write_ogb):
    folder = write_ogb()
    ensure_prepared(folder)
    report = "; print({'torch', 'torch_geometric', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", ENSURE + report, folder]).endswith(b"set()\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("corra", "Did you mean 'cora'"),
        (Path(__file__), "is a file"),
        (Path(__file__).parent, "neither a prepared graph"),
        ("memory://nothing", "not a prepared graph"),
        ("nope://bucket", "Cannot use"),
        (42, "has no edge_index"),
    ],
)
def test_refuses(source, message):
    with pytest.raises(InputError, match=message):
        ensure_prepared(source)
