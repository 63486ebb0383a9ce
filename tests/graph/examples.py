"""Small graphs with edge columns, and a way to look at their edges."""

import numpy as np

from csa_dist.graph import build_graph
from csa_dist.graph.adjacency import edge_list
from csa_dist.graph.edges.listing import EdgeColumn, Listing


def edges_of(graph):
    """Each edge's features, by its source, target and type."""
    types = np.zeros(graph.num_edges, int) if graph.edge_types is None else graph.edge_types
    keys = np.vstack([edge_list(graph.offsets, graph.neighbours), types]).T.tolist()
    return dict(zip(map(tuple, keys), map(tuple, graph.edge_features.tolist()), strict=True))


def timed_graph(nodes=200, rows=2000):
    """Payments with an amount, among nodes of three periods."""
    random = np.random.default_rng(0)
    periods = random.permutation(np.repeat(np.uint8([0, 1, 2]), np.array([3, 1, 1]) * nodes // 5))
    ends = random.integers(nodes, size=(2, rows))
    amount = EdgeColumn("amount", "number", random.lognormal(size=(rows, 1)).astype(np.float32))
    listing = Listing(ends, [amount], periods=np.maximum(periods[ends].max(0), random.integers(3, size=rows)))
    features, labels = random.random((nodes, 3)), random.integers(2, size=nodes)
    return build_graph(listing, features, labels, periods + 1, periods=periods)
