"""The prepared graph, and one importer for each source."""

from csa_dist.graph.build import build_graph
from csa_dist.graph.datasets.synthetic import synthetic_graph
from csa_dist.graph.feature_table import SparseTable
from csa_dist.graph.graph import Graph, GraphInfo, Part
from csa_dist.graph.ids import find_rows, node_ids
from csa_dist.graph.prepared.manifest import read_info
from csa_dist.graph.prepared.opening import open_graph
from csa_dist.graph.prepared.saving import save_graph
from csa_dist.graph.row_space import NodeType
from csa_dist.graph.sources import ensure_prepared
from csa_dist.graph.summary import describe

__all__ = [
    "Graph",
    "GraphInfo",
    "NodeType",
    "Part",
    "SparseTable",
    "build_graph",
    "describe",
    "ensure_prepared",
    "find_rows",
    "node_ids",
    "open_graph",
    "read_info",
    "save_graph",
    "synthetic_graph",
]
