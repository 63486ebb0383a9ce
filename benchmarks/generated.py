"""Generated graphs with the proportions of ogbn-products, and awkward relatives of them.

python -m benchmarks.generated NAME OUT
"""

import sys
from typing import Any

import numpy as np

from csa_dist.graph import Graph, Part, build_graph, save_graph, synthetic_graph
from csa_dist.graph.adjacency import edge_list

NODES, EDGES, TRAINING, VALIDATION = 2_449_029, 61_859_140, 196_615, 39_323


def products_like(scale: float, **changes: Any) -> Graph:
    shape = {"mean_degree": 2 * EDGES / NODES, "features": 100, "classes": 47, "homophily": 0.81}
    shares = {"train_share": TRAINING / NODES, "valid_share": VALIDATION / NODES}
    return synthetic_graph(round(NODES * scale), degree_skew=1.3, **shape | shares | changes)


def with_a_hub() -> Graph:
    """A training node has a million neighbours."""
    graph = products_like(0.5, mean_degree=10, train_share=0.02, seed=1)
    hub = graph.nodes_in(Part.TRAIN, 0)[0]
    spokes = np.stack([np.arange(1_000_000), np.full(1_000_000, hub)])
    edges = np.concatenate([edge_list(graph.offsets, graph.neighbours), spokes], 1)
    return build_graph(edges, graph.features, graph.labels, graph.splits)


def wide_and_sparse() -> Graph:
    """Bags of 5,000 words, of which a node has one in a hundred."""
    graph = products_like(0.02, features=5000, train_share=0.2, seed=2)
    edges = edge_list(graph.offsets, graph.neighbours)
    return build_graph(edges, (graph.features > 2.33).astype(np.float32), graph.labels, graph.splits)


def many_classes() -> Graph:
    return products_like(0.1, classes=2000, seed=3)


def large_features() -> Graph:
    """4.6 GiB of them."""
    return products_like(0.25, features=2000, train_share=0.01, valid_share=0.002, seed=4)


GRAPHS = {
    "full": lambda: products_like(1),
    "tenth": lambda: products_like(0.1),
    "hub": with_a_hub,
    "wide": wide_and_sparse,
    "classes": many_classes,
    "large": large_features,
}

if __name__ == "__main__":
    save_graph(GRAPHS[sys.argv[1]](), sys.argv[2])
