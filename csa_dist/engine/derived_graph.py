"""From the stored graph to the one that a run's model reads. Every worker derives the same."""

from csa_dist.config import Config
from csa_dist.graph import Graph
from csa_dist.graph.noise import with_added_edges, with_feature_noise


def derived_graph(config: Config, graph: Graph, noise: bool = True) -> Graph:
    """Nodes, labels, splits and the fingerprint stay the stored graph's."""
    if noise and config.data.feature_noise:
        graph = with_feature_noise(graph, config.data.feature_noise, config.train.seed)
    if noise and config.data.added_edges:
        graph = with_added_edges(graph, config.data.added_edges, config.train.seed)
    return graph
