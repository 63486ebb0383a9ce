"""From the stored graph to the one that a run's model reads. Every worker derives the same."""

from functools import partial

from csa_dist.config import Config
from csa_dist.graph import Graph
from csa_dist.graph.derived.multigraph import check_size, structural_multigraph
from csa_dist.graph.derived.noise import with_added_edges, with_feature_noise
from csa_dist.models import model_class, option


def check_derivable(config: Config, graph: Graph, noise: bool = True) -> None:
    """Raise at once the InputError that `derived_graph` would."""
    if model_class(config.model.name).reads_multigraph:
        check_size(graph.num_nodes, round(graph.num_edges * (1 + noise * config.data.added_edges)))


def with_noise(config: Config, graph: Graph) -> Graph:
    if config.data.feature_noise:
        graph = with_feature_noise(graph, config.data.feature_noise, config.train.seed)
    if config.data.added_edges:
        graph = with_added_edges(graph, config.data.added_edges, config.train.seed)
    return graph


def derived_graph(config: Config, graph: Graph, noise: bool = True) -> Graph:
    """Nodes, labels, splits and the fingerprint stay the stored graph's."""
    graph = with_noise(config, graph) if noise else graph
    if model_class(config.model.name).reads_multigraph:
        graph = graph.with_each_snapshot(
            partial(structural_multigraph, relations=option(config.model, "relations"))
        )
    return graph
