"""The files of Geom-GCN (Pei et al. 2020), which PyG's WebKB, WikipediaNetwork and Actor download."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.graph import Graph
from csa_dist.graph.splits import split_from_masks

NODES, EDGES = "out1_node_feature_label.txt", "out1_graph_edges.txt"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame `path` for whatever goes wrong: parsers of zips and pickles raise a dozen kinds of error."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{path} is truncated or damaged ({error!s:.200}). Download it again.") from error


def read_geom_gcn(folder: Path, name: str, word_lists: bool = False) -> Graph:
    """With `word_lists`, as in Actor, a node's features are the positions of its ones."""
    with reading(folder / NODES):
        rows = sorted((line.split("\t") for line in _body(folder / NODES)), key=lambda row: int(row[0]))
        labels = np.array([int(label) for _, _, label in rows])
        if word_lists:
            words = [np.array(row[1].split(","), np.uint16) for row in rows]
            features = np.zeros((len(rows), int(max(map(max, words))) + 1), np.float32)
            for node, present in enumerate(words):
                features[node, present] = 1
        else:
            features = np.loadtxt([row[1] for row in rows], np.float32, delimiter=",", ndmin=2)
    with reading(folder / EDGES):
        edges = np.loadtxt(_body(folder / EDGES), np.int64, ndmin=2).T
    return build_graph(edges, features, labels, read_splits(folder, len(labels)), name=name)


def read_splits(folder: Path, num_nodes: int) -> np.ndarray:
    splits = []
    for path in sorted(folder.glob("[!.]*_split_0.6_0.2_[0-9].npz")):
        with reading(path), np.load(path) as masks:
            parts = [masks[f"{part}_mask"] for part in ("train", "val", "test")]
        splits.append(split_from_masks(num_nodes, *parts))
    return np.stack(splits)


def _body(path: Path) -> list[str]:
    text = path.read_text()
    if not text.endswith("\n"):
        raise ValueError("its last line is cut short")
    return text.splitlines()[1:]
