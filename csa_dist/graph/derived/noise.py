"""The perturbations of the paper's section 5.5. Under one seed, a larger share includes a smaller one."""

from dataclasses import replace

import numpy as np

from csa_dist.graph.adjacency import build_adjacency, edge_list
from csa_dist.graph.graph import Graph

ROWS_AT_ONCE = 4096


def with_feature_noise(graph: Graph, share: float, seed: int) -> Graph:
    """Replace all features of a share of the nodes by draws from Bernoulli(0.5)."""
    random, features = np.random.default_rng([seed, 0]), graph.features.copy()
    nodes = random.permutation(graph.num_nodes)[: round(share * graph.num_nodes)]
    for start in range(0, len(nodes), ROWS_AT_ONCE):
        rows = nodes[start : start + ROWS_AT_ONCE]
        features[rows] = random.random((len(rows), features.shape[1]), np.float32) < 0.5
    return replace(graph, features=features)


def with_added_edges(graph: Graph, share: float, seed: int) -> Graph:
    """Join `share` times as many random pairs of nodes as there are edges. A pair met twice counts once."""
    directed = graph.info.directed
    count = round(share * graph.num_edges / (1 if directed else 2))
    pairs = np.random.default_rng([seed, 1]).integers(graph.num_nodes, size=(count, 2), dtype=np.int32)
    # A new edge takes its type and weight from an old one, so that they do not give it away.
    models = np.random.default_rng([seed, 2]).integers(max(graph.num_edges, 1), size=count)
    edges = edge_list(graph.offsets, graph.neighbours)
    kept = slice(None) if directed else edges[0] < edges[1]
    types, weights = (
        None if array is None else np.concatenate([array[kept], array[models]])
        for array in (graph.edge_types, graph.edge_weights)
    )
    edges = np.concatenate([edges[:, kept], pairs.T], 1)
    return build_adjacency(edges, graph.num_nodes, directed, types, weights).put_in(graph)
