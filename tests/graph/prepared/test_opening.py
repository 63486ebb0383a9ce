import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from csa_dist import InputError
from csa_dist.graph import open_graph, read_info, save_graph
from csa_dist.graph.prepared import opening
from csa_dist.storage import Folder

OPEN = "import sys; from csa_dist.graph import open_graph; print(open_graph(sys.argv[1]).num_nodes)"


def flip_last_byte(path):
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (os.unlink, "is missing"),
        (lambda path: os.truncate(path, 500), "is truncated"),
        (flip_last_byte, "checksum"),
    ],
)
def test_damaged_files_are_refused(small_graph, server, cache, damage, message, remote):
    save_graph(small_graph, server.folder / "g")
    damage(next(server.folder.glob("g/neighbours*")))
    with pytest.raises(InputError, match=f"damaged: neighbours.*{message}"):
        open_graph(f"{server.url}/g" if remote else server.folder / "g")
    assert not list(cache.rglob("*.npy"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=3), "graph format 3"),
        (lambda m: m["files"].pop("offsets"), "damaged"),
        (lambda m: m["files"]["labels"].update(name="../labels.npy"), "damaged"),
        (lambda m: m["info"]["classes"].pop(), "disagree"),
        (lambda m: m["info"].update(num_features=5), "disagree"),
    ],
)
def test_altered_manifests_are_refused(small_graph, tmp_path, change, message):
    save_graph(small_graph, tmp_path)
    edit_manifest(tmp_path, change)
    with pytest.raises(InputError, match=message):
        open_graph(tmp_path)


def test_neighbours_out_of_range_are_refused_despite_good_checksums(small_graph, tmp_path):
    save_graph(replace(small_graph, neighbours=small_graph.neighbours - 1), tmp_path)
    with pytest.raises(InputError, match="disagree"):
        open_graph(tmp_path)


def test_a_large_graph_is_verified_once_until_it_changes(small_graph, tmp_path, monkeypatch):
    checked, checksum = [], Folder.checksum
    monkeypatch.setattr(opening, "ALWAYS_VERIFY_BYTES", 0)
    monkeypatch.setattr(Folder, "checksum", lambda path: checked.append(path) or checksum(path))
    save_graph(small_graph, tmp_path)
    open_graph(tmp_path), open_graph(tmp_path)
    assert len(checked) == len(small_graph.arrays())
    flip_last_byte(next(tmp_path.glob("offsets*")))
    with pytest.raises(InputError, match="checksum"):
        open_graph(tmp_path)


def test_concurrent_workers_fetch_each_file_once(small_graph, server, cache):
    save_graph(small_graph, server.folder / "g")
    assert read_info(f"{server.url}/g").num_nodes == 200
    assert server.served == ["/g/manifest.json"]
    command = [sys.executable, "-c", OPEN, f"{server.url}/g"]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [worker.communicate()[0] for worker in workers] == ["200\n"] * 3
    assert len([path for path in server.served if path.endswith(".npy")]) == len(small_graph.arrays())


def test_a_damaged_copy_is_fetched_again(small_graph, tmp_path, cache):
    location = save_graph(small_graph, f"memory://{tmp_path}")
    open_graph(location)
    flip_last_byte(next(cache.rglob("neighbours*")))
    assert open_graph(location).neighbours[-1] == small_graph.neighbours[-1]


def test_no_room_for_the_copy_is_explained(small_graph, server, cache):
    save_graph(small_graph, server.folder / "g")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    command = [sys.executable, "-B", "-c", limit + OPEN, f"{server.url}/g"]
    assert "No space is left in" in subprocess.run(command, capture_output=True, text=True).stderr
    assert not list(cache.rglob("*.npy"))
