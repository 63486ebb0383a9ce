"""The perturbations of the paper's section 5.5. Under one seed, a larger share includes a smaller one."""

from dataclasses import replace

import numpy as np

from csa_dist.graph.adjacency import build_adjacency, edge_list
from csa_dist.graph.feature_table import as_matrix, dense
from csa_dist.graph.graph import Graph

ROWS_AT_ONCE = 4096


def with_feature_noise(graph: Graph, share: float, seed: int) -> Graph:
    """Replace all features of a share of the nodes by draws from Bernoulli(0.5), which leaves them dense."""
    if graph.earlier:
        return graph.with_each_snapshot(lambda each: with_feature_noise(each, share, seed))
    random, table = np.random.default_rng([seed, 0]), graph.table
    features = (
        table.copy()
        if isinstance(table, np.ndarray)
        else dense(as_matrix(table)).astype(table.dtype, copy=False)
    )
    nodes = random.permutation(graph.num_present)[: round(share * graph.num_present)]
    for start in range(0, len(nodes), ROWS_AT_ONCE):
        rows = nodes[start : start + ROWS_AT_ONCE]
        features[rows] = random.random((len(rows), features.shape[1]), np.float32) < 0.5
    return replace(graph, table=features, info=graph.info.model_copy(update={"is_sparse": False}))


def with_added_edges(graph: Graph, share: float, seed: int) -> Graph:
    """Join `share` times as many random pairs of nodes as there are edges. A pair met twice counts once."""
    if graph.earlier:
        return graph.with_each_snapshot(lambda each: with_added_edges(each, share, seed))
    directed = graph.info.directed
    count = round(share * graph.num_edges / (1 if directed else 2))
    pairs = np.random.default_rng([seed, 1]).integers(graph.num_present, size=(count, 2), dtype=np.int32).T
    edges = edge_list(graph.offsets, graph.neighbours)
    if graph.edge_types is None and graph.edge_features is None:
        edges = np.hstack([edges if directed else edges[:, edges[0] < edges[1]], pairs])
        return build_adjacency(edges, graph.num_nodes, directed).put_in(graph)

    # A new edge takes its type and features from an old one, so that they do not give it away.
    models = np.random.default_rng([seed, 2]).integers(max(graph.num_edges, 1), size=count)
    if not directed:
        reverses = np.argsort(graph.neighbours, kind="stable")
        pairs, models = np.hstack([pairs, pairs[::-1]]), np.append(models, reverses[models])
    origins = np.append(np.arange(graph.num_edges), models)
    # The largest of a repeat's weights is kept: an old edge's, or else that of the pair that was drawn first.
    drawn = np.tile(np.arange(count), 1 if directed else 2)
    weights = np.append(np.arange(graph.num_edges), models - (drawn + 1) * graph.num_edges)
    types = None if graph.edge_types is None else graph.edge_types[origins]
    merged = build_adjacency(np.hstack([edges, pairs]), graph.num_nodes, True, types, weights)
    assert merged.weights is not None
    features = (
        None if graph.edge_features is None else graph.edge_features[merged.weights % max(graph.num_edges, 1)]
    )
    return replace(merged, weights=None).put_in(graph, features)
