"""A small copy of ogbn-papers100M's shape: few labels as floats, a split by time, and arrays in archives."""

import numpy as np
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import adjacency, build_graph, open_graph, scratch
from csa_dist.graph.datasets import ogb_binary
from csa_dist.graph.datasets.ogb import read_ogb
from csa_dist.graph.request import Request

NODES, RANDOM = 20_000, np.random.default_rng(0)
ARRAYS = {
    "edge_index": RANDOM.integers(NODES, size=(2, 30 * NODES)),
    "node_feat": RANDOM.standard_normal((NODES, 128), np.float32),
    "node_year": np.full((NODES, 1), 2019),
    "num_nodes_list": np.array([NODES]),
    "num_edges_list": np.array([30 * NODES]),
}
LABELS = np.where(np.arange(NODES) < 900, np.arange(NODES) % 172, np.nan).astype(np.float32)[:, None]
ROLES = np.pad(np.repeat([1, 2, 3], [700, 100, 100]), (0, NODES - 900))


def written(root, save=np.savez, **changes):
    folder = root / "ogbn_papers100M"
    (folder / "raw").mkdir(parents=True)
    (folder / "split/time").mkdir(parents=True)
    save(folder / "raw/data.npz", **ARRAYS | changes)
    save(folder / "raw/node-label.npz", node_label=LABELS)
    for role, part in enumerate(("train", "valid", "test"), 1):
        np.savetxt(folder / f"split/time/{part}.csv.gz", np.flatnonzero(role == ROLES), "%d")
    return folder


def test_it_is_read_by_name_as_the_graph_of_its_arrays(tmp_path):
    written(tmp_path, np.savez_compressed, edge_index=np.asfortranarray(ARRAYS["edge_index"]))
    graph = open_graph(csa_dist.prepare("ogbn-papers100M", root=tmp_path, out=tmp_path / "graph", quiet=True))
    assert (
        graph.info.fingerprint
        == build_graph(ARRAYS["edge_index"], ARRAYS["node_feat"], LABELS, ROLES).info.fingerprint
    )
    assert len(graph.info.classes) == 172 and "Left out 'node_year'." in graph.info.notes


def test_where_memory_is_short_the_large_arrays_lie_in_files(tmp_path, monkeypatch):
    folder = written(tmp_path)
    wanted = read_ogb(folder, "papers", Request()).info.fingerprint
    monkeypatch.setattr(scratch, "ALWAYS_IN_MEMORY", 100_000)
    monkeypatch.setattr(scratch, "usable_memory", lambda: 0)
    monkeypatch.setattr(ogb_binary, "CELLS_AT_ONCE", 10_000)
    monkeypatch.setattr(adjacency, "CHUNK", 10_000)
    graph = read_ogb(folder, "papers", Request())
    assert graph.info.fingerprint == wanted
    assert lies_in_a_file(graph.table) and lies_in_a_file(graph.neighbours)


def lies_in_a_file(array):
    return array is not None and (isinstance(array, np.memmap) or lies_in_a_file(array.base))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": np.array([[0], [NODES]])}, "out of range"),
        ({"edge_index": np.array([[0], [2**32]])}, "too large"),
        ({"edge_index": np.array([[0.5], [1]])}, "claims"),
        ({"node_feat": np.array([{}], object)}, "claims"),
        ({"node_feat": np.ones((5, 3))}, "5 rows of features"),
        ({"num_nodes_list": np.array([NODES - 1, 1])}, "one graph"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_ogb(written(tmp_path, **changes), "papers", Request())


def test_a_truncated_archive_is_refused(tmp_path):
    data = written(tmp_path) / "raw/data.npz"
    data.write_bytes(data.read_bytes()[:-1000])
    with pytest.raises(InputError, match="missing or damaged"):
        read_ogb(data.parents[1], "papers", Request())
