"""Wikipedia's Crocodile pages (Rozemberczki et al. 2021), as PyG's WikipediaNetwork downloads them."""

from pathlib import Path

import numpy as np

from csa_dist.graph.build import build_graph
from csa_dist.graph.datasets.geom_gcn import reading
from csa_dist.graph.graph import Graph
from csa_dist.graph.splits import stratified_split

CLASSES = 5
SPLITS = 10


def read_crocodile(folder: Path, name: str) -> Graph:
    """The target is a page's traffic and there are no public splits, so classes and splits are made here."""
    path = folder / "crocodile.npz"
    with reading(path), np.load(path) as arrays:
        edges, features, traffic = arrays["edges"].T, arrays["features"], arrays["target"]
        labels = np.searchsorted(np.quantile(traffic, np.arange(1, CLASSES) / CLASSES), traffic)
    splits = np.stack([stratified_split(labels, seed, (0.48, 0.32, 0.2)) for seed in range(SPLITS)])
    note = "No public classes or splits exist: cut the traffic into fifths, and drew ten 48/32/20 splits."
    return build_graph(edges, features, labels, splits, name=name, notes=[note])
