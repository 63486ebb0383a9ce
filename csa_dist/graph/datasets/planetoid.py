"""Planetoid's files (Yang et al. 2016) with Geom-GCN's ten splits.

The files are pickles. They are decoded into inert records, so that nothing they name is imported or called.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from csa_dist.graph.build import build_graph
from csa_dist.graph.datasets.geom_gcn import read_splits, reading
from csa_dist.graph.graph import Graph


def read_planetoid(folder: Path, name: str) -> Graph:
    def read(part: str, decode: Any) -> np.ndarray:
        path = folder / f"ind.{name}.{part}"
        with reading(path), path.open("rb") as file:
            return decode(_InertUnpickler(file, encoding="latin1").load())

    known_features, test_features = read("allx", _sparse_matrix), read("tx", _sparse_matrix)
    known_labels, test_labels = read("ally", _array), read("ty", _array)
    edges = read("graph", _edges)
    index = folder / f"ind.{name}.test.index"
    with reading(index):
        test_nodes = np.loadtxt(index, np.uint16)
        # CiteSeer skips some numbers. As in PyG and the published results, those nodes are zeros of class 0.
        num_nodes = int(test_nodes.max()) + 1
        features = np.zeros((num_nodes, known_features.shape[1]), np.float32)
        labels = np.zeros(num_nodes, np.int32)
        features[: len(known_features)], features[test_nodes] = known_features, test_features
        labels[: len(known_labels)], labels[test_nodes] = known_labels.argmax(1), test_labels.argmax(1)
    return build_graph(edges, features, labels, read_splits(folder, num_nodes), name=name)


class _Record(dict[Any, Any]):
    """Stands in for every class and function that a pickle names, and keeps what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _Record


def _array(record: _Record) -> np.ndarray:
    _, shape, dtype, fortran, data = record.state
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, dtype.arguments[0]).reshape(shape, order="F" if fortran else "C")


def _sparse_matrix(record: _Record) -> np.ndarray:
    values, columns, offsets = (_array(record.state[part]) for part in ("data", "indices", "indptr"))
    dense = np.zeros(record.state["_shape"], np.float32)
    dense[np.repeat(np.arange(len(dense)), np.diff(offsets)), columns] = values
    return dense


def _edges(record: _Record) -> np.ndarray:
    return np.array([(node, other) for node, others in record.items() for other in others], np.int64).T
