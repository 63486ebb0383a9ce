"""The prepared graph, and one importer for each source."""

from csa_dist.graph.graph import UNLABELLED, Graph, GraphInfo, Part

__all__ = ["UNLABELLED", "Graph", "GraphInfo", "Part"]
