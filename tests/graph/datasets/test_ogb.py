import os
import shutil

import numpy as np
import pytest

from csa_dist import InputError
from csa_dist.graph import Part
from csa_dist.graph.datasets import ogb
from csa_dist.graph.datasets.ogb import read_ogb
from csa_dist.graph.request import Request
from csa_dist.graph.structure import structural_features


def test_reads_the_layout_in_many_blocks(write_ogb, monkeypatch):
    monkeypatch.setattr(ogb, "BLOCK_BYTES", 8)
    graph = read_ogb(write_ogb({"raw/node-label": "0\n1\n2\nnan\n1.0\n"}), "five", Request())
    assert (graph.offsets.tolist(), graph.neighbours.tolist()) == ([0, 2, 4, 5, 5, 6], [1, 4, 0, 2, 1, 0])
    assert graph.features.tolist() == [[n + 0.5, n + 1] for n in range(5)]
    assert (graph.labels.tolist(), graph.splits.tolist()) == ([0, 1, 2, -1, 1], [[1, 1, 2, 0, 3]])
    assert read_ogb(write_ogb(), "five", Request(directed=True)).neighbours.tolist() == [4, 0, 1]


def test_the_layout_of_ogbn_proteins_is_read_as_tables_without_features_are(write_ogb):
    extras = {"raw/edge-feat": "0.1,1\n0.2,0\n0.3,0\n0.5,1\n", "raw/node_species": "7\n" * 5}
    folder = write_ogb({"raw/node-feat": None, "raw/node-label": "0,1\n1,1\n1,0\n0,0\n0,1\n", **extras})
    graph = read_ogb(folder, "proteins", Request())
    assert (graph.info.task, graph.splits.tolist()) == ("multilabel", [[1, 1, 2, 3, 3]])
    assert np.array_equal(graph.features[:, :18], structural_features(graph.offsets, graph.neighbours))
    assert "Left out 'node_species.csv.gz'." in graph.info.notes
    assert (graph.info.edge_columns, graph.edge_features.shape) == (["edge-feat"], (6, 2))
    assert read_ogb(folder, "proteins", Request(drop=("edge-feat",))).edge_features is None


def test_missing_validation_nodes_are_held_out_and_a_missing_split_is_drawn(write_ogb):
    folder = write_ogb(
        {"split/time/train": "0\n1\n2\n3\n", "split/time/valid": None, "split/time/test": "4\n"}
    )
    assert read_ogb(folder, "five", Request()).info.split_sizes == [(3, 1, 1)]
    shutil.rmtree(folder / "split")
    assert read_ogb(folder, "five", Request()).info.split_sizes == [(3, 2, 0)]
    (folder / "splits").mkdir()
    with pytest.raises(InputError, match="A split goes there"):
        read_ogb(folder, "five", Request())


def test_a_real_graph_agrees_with_numpys_parser(shared_data):
    folder = shared_data / "ogb_layout/amazon_computers"
    graph = read_ogb(folder, "computers", Request())
    assert (graph.num_edges, graph.info.num_isolated, len(graph.info.classes)) == (2 * 245_861, 281, 10)
    assert np.array_equal(graph.features, np.loadtxt(folder / "raw/node-feat.csv.gz", delimiter=","))
    assert np.array_equal(graph.labels, np.loadtxt(folder / "raw/node-label.csv.gz"))
    assert np.array_equal(
        graph.nodes_in(Part.TEST, 0), np.sort(np.loadtxt(folder / "split/random/test.csv.gz"))
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"raw/node-feat": None, "raw/node_feat": "1"}, r"node-feat\.csv\.gz is missing"),
        ({"split/time/valid": None, "split/time/val": "2"}, r"valid\.csv\.gz is missing"),
        ({"raw/num-node-list": "6\n"}, "has 5 rows, but num-node-list.csv.gz says 6"),
        ({"raw/num-edge-list": "3\n"}, "has 4 rows, but num-edge-list.csv.gz says 3"),
        ({"raw/num-edge-list": f"{10**15}\n"}, "has 4 rows"),
        ({"raw/num-node-list": "2\n3\n"}, "one graph"),
        ({"raw/edge": "0,1\n1,2\n2,5\n4,0\n"}, "node 5, which is out of range"),
        ({"raw/edge": "0,1\n1,\n2,3\n4,0\n"}, "empty cell"),
        ({"raw/edge": "src,dst\n1,2\n2,3\n4,0\n"}, "no header"),
        ({"raw/node-feat": "1\n2\nnan\n4\n5\n"}, "NaN or infinity, first in row 3"),
        ({"raw/node-feat": "1,1\n2,\n3,3\n4,4\n5,5\n"}, "NaN or infinity, first in row 2"),
        ({"split/time/test": "1\n4\n"}, "training and test splits overlap"),
        ({"split/time/test": "7\n"}, "test split names node 7"),
        ({"split/time/train": ""}, "training split is empty"),
    ],
)
def test_refuses(write_ogb, changes, message):
    with pytest.raises(InputError, match=message):
        read_ogb(write_ogb(changes), "five", Request())


@pytest.mark.parametrize("lost", [3, 12])
def test_a_truncated_file_is_named(write_ogb, lost):
    path = write_ogb() / "raw/edge.csv.gz"
    os.truncate(path, path.stat().st_size - lost)
    with pytest.raises(InputError, match=r"edge\.csv\.gz is truncated"):
        read_ogb(path.parents[1], "five", Request())
