import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from csa_dist import InputError, RunError, claim
from csa_dist.graph import build_graph, open_graph, read_info, save_graph
from csa_dist.graph.prepared import saving
from csa_dist.storage import Folder


@pytest.fixture(scope="module")
def other_graph():
    edges, labels = np.array([[0, 1], [1, 2]]), np.array([[0, 1], [1, 1], [1, 0]])
    return build_graph(edges, np.eye(3), labels, edge_types=np.array([0, 5]), edge_weights=np.array([1, 2]))


@pytest.mark.parametrize("remote", [False, True])
def test_round_trip(other_graph, tmp_path, remote):
    location = save_graph(other_graph, f"memory://{tmp_path}" if remote else tmp_path / "new" / "graph")
    opened = open_graph(location)
    assert read_info(location) == opened.info == other_graph.info
    assert opened.arrays().keys() == other_graph.arrays().keys()
    for name, array in opened.arrays().items():
        np.testing.assert_array_equal(array, other_graph.arrays()[name], strict=True)
        assert not array.flags.writeable


def test_a_graph_with_no_edges(tmp_path):
    graph = build_graph(np.empty((2, 0), int), np.eye(2), np.array([0, 1]))
    assert open_graph(save_graph(graph, tmp_path)).offsets.tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", ["features.npy", "manifest.json"])
def test_never_writes_among_other_files(small_graph, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for place in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(InputError):
            save_graph(small_graph, place, overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_replaces_a_graph_only_when_told_and_spares_its_readers(small_graph, other_graph, tmp_path):
    mapped = open_graph(save_graph(small_graph, tmp_path))
    users_files = [tmp_path / "notes.txt", tmp_path / "features-0123456789abcdef.npy"]
    for path in users_files:
        path.write_text("mine")
    save_graph(small_graph, tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        save_graph(other_graph, tmp_path)
    save_graph(other_graph, tmp_path, overwrite=True)
    assert open_graph(tmp_path).num_nodes == 3
    assert len(list(tmp_path.glob("[!.]*"))) == len(other_graph.arrays()) + 3
    assert all(path.read_text() == "mine" for path in users_files)
    assert np.array_equal(mapped.features, small_graph.features)


@pytest.mark.parametrize("scheme", ["", "memory://"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_two_saves_at_once_take_turns(small_graph, other_graph, tmp_path, monkeypatch, scheme, overwrite):
    place, write, arrays_written = f"{scheme}{tmp_path}", Folder.write, threading.Event()

    def dawdle_before_the_first_manifest(folder, name, content):
        if name == "manifest.json" and not arrays_written.is_set():
            arrays_written.set()
            time.sleep(0.3)
        write(folder, name, content)

    monkeypatch.setattr(Folder, "write", dawdle_before_the_first_manifest)
    monkeypatch.setattr(claim, "RENEW_SECONDS", 0.02)
    monkeypatch.setattr(claim, "ABANDONED_SECONDS", 2.0)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(save_graph, small_graph, place, overwrite=overwrite)
        arrays_written.wait(30)
        second = pool.submit(save_graph, other_graph, place, overwrite=overwrite)
    assert first.result() and (second.result() if overwrite else "different graph" in str(second.exception()))
    assert open_graph(place).info == (other_graph if overwrite else small_graph).info


def test_a_killed_saves_files_are_cleared_and_a_private_graph_stays_private(
    small_graph, other_graph, tmp_path
):
    save_graph(small_graph, tmp_path)
    (tmp_path / "manifest.json").rename(tmp_path / f".manifest.json.{'0' * 32}.partial")
    save_graph(other_graph, tmp_path)
    assert len(list(tmp_path.iterdir())) == len(other_graph.arrays()) + 2  # the manifest and the lock
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    save_graph(small_graph, tmp_path, overwrite=True)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("[!.]*")} == {0o600}


def test_a_full_disk_leaves_the_earlier_graph_whole(small_graph, other_graph, tmp_path, monkeypatch):
    save_graph(small_graph, tmp_path)
    write = saving._write

    def fill_disk_at_labels(folder, name, pieces, like):
        if name.startswith("labels"):
            raise OSError(28, "No space left on device")
        write(folder, name, pieces, like)

    monkeypatch.setattr(saving, "_write", fill_disk_at_labels)
    with pytest.raises(RunError, match="No space"):
        save_graph(other_graph, tmp_path, overwrite=True)
    assert open_graph(tmp_path).info == small_graph.info
