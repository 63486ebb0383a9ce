import numpy as np
import pytest

from csa_dist import InputError, RunError
from csa_dist.graph import build_graph, open_graph, read_info, save_graph
from csa_dist.graph.prepared import saving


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
    users_files = [tmp_path / "notes.txt", tmp_path / "mine-0123456789abcdef.npy"]
    for path in users_files:
        path.write_text("mine")
    save_graph(small_graph, tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        save_graph(other_graph, tmp_path)
    save_graph(other_graph, tmp_path, overwrite=True)
    assert open_graph(tmp_path).num_nodes == 3
    assert len(list(tmp_path.iterdir())) == len(other_graph.arrays()) + 3
    assert all(path.read_text() == "mine" for path in users_files)
    assert np.array_equal(mapped.features, small_graph.features)


def test_a_full_disk_leaves_the_earlier_graph_whole(small_graph, other_graph, tmp_path, monkeypatch):
    save_graph(small_graph, tmp_path)
    write = saving._write

    def fill_disk_at_labels(folder, name, pieces):
        if name.startswith("labels"):
            raise OSError(28, "No space left on device")
        write(folder, name, pieces)

    monkeypatch.setattr(saving, "_write", fill_disk_at_labels)
    with pytest.raises(RunError, match="No space"):
        save_graph(other_graph, tmp_path, overwrite=True)
    assert open_graph(tmp_path).info == small_graph.info
