"""The generator behind `demo`: a degree-corrected block model with noisy features."""

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import CHUNK
from csa_dist.graph.build import build_graph
from csa_dist.graph.graph import Graph
from csa_dist.graph.splits import stratified_split

TICKETS_PER_NODE = 8


def synthetic_graph(
    nodes: int = 4000,
    *,
    mean_degree: float = 12.0,
    features: int = 32,
    classes: int = 6,
    homophily: float = 0.6,
    degree_skew: float = 1.0,
    signal: float = 1.5,
    train_share: float = 0.5,
    valid_share: float = 0.2,
    seed: int = 0,
    name: str = "demo",
) -> Graph:
    """Generate an undirected graph whose labels take both features and neighbours to predict.

    Args:
        homophily: The share of edges that join two nodes of one class.
        degree_skew: The sigma of the log-normal expected degrees. 0 makes them equal; at 1.3, a graph of
            millions of nodes has hubs some hundred times the mean.
        signal: The length of a class's mean feature vector, against noise of deviation 1 in each feature.
    """
    if not 2 <= classes <= nodes or features < 1 or mean_degree < 0 or not 0 <= homophily <= 1:
        raise InputError(
            "A generated graph needs 2 <= classes <= nodes, a feature, and homophily from 0 to 1."
        )
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(nodes, dtype=np.int32) % classes)
    edges = _draw_edges(random, labels, classes, round(nodes * mean_degree / 2), homophily, degree_skew)

    means = random.standard_normal((classes, features), np.float32)
    means *= signal / np.linalg.norm(means, axis=1, keepdims=True)
    values = random.standard_normal((nodes, features), np.float32)
    for label in range(classes):
        values[labels == label] += means[label]
    split = stratified_split(labels, seed, (train_share, valid_share, 1 - train_share - valid_share))
    return build_graph(edges, values, labels, split, name=name)


def _draw_edges(
    random: np.random.Generator, labels: np.ndarray, classes: int, count: int, homophily: float, skew: float
) -> np.ndarray:
    # Each node holds tickets in proportion to its expected degree, so a weighted draw is one lookup.
    weights = random.lognormal(0, skew, len(labels))
    held = np.maximum(np.rint(weights * TICKETS_PER_NODE / weights.mean()), 1).astype(np.int64)
    by_class = np.argsort(labels, kind="stable").astype(np.int32)
    tickets = np.repeat(by_class, held[by_class])
    class_size = np.bincount(labels, held, classes).astype(np.int64)
    class_start = np.cumsum(class_size) - class_size

    edges = np.empty((2, count), np.int32)
    for start in range(0, count, CHUNK):
        chunk = edges[:, start : start + CHUNK]
        size = chunk.shape[1]
        own = random.integers(classes, size=size)
        other = (own + random.integers(1, classes, size) * (random.random(size) >= homophily)) % classes
        for end, label in zip(chunk, (own, other), strict=True):
            end[:] = tickets[class_start[label] + (random.random(size) * class_size[label]).astype(np.int64)]
    return edges
