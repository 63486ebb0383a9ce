"""A PyG `Data` object, or a PyG or OGB data set of one graph. What it says of nodes is used or refused."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.edges.listing import listing_of
from csa_dist.graph.graph import Graph
from csa_dist.graph.objects.attributes import rows_of, take
from csa_dist.graph.objects.given_splits import take_splits
from csa_dist.graph.objects.pyg_hetero import read_hetero
from csa_dist.graph.objects.stores import LABEL_NAMES, checked_labels, left_over, take_edges, take_features
from csa_dist.graph.request import Request


def read_data(source: Any, request: Request) -> Graph:
    """A graph to predict on may have no labels."""
    graph, more = _the_graph(source)
    if hasattr(type(graph), "node_types"):
        return read_hetero(graph, more, request)
    given = graph.to_dict() if hasattr(graph, "to_dict") else graph if isinstance(graph, Mapping) else {}
    attributes = {
        name: each for name, each in {**given, **more}.items() if isinstance(name, str) and each is not None
    }
    request.remove_dropped(attributes)
    edges, weights, size = take_edges(attributes, source)
    features, labels = take_features(attributes), take(attributes, "y", *LABEL_NAMES)
    columns = take(attributes, "edge_type"), weights, take(attributes, "edge_attr", "edge_feat")
    at_least = max(rows_of(labels) or 0, edges.max(initial=-1) + 1)  # the last nodes may have no edges
    num_nodes = int(attributes.pop("num_nodes", size) or rows_of(features) or at_least)
    labels = checked_labels(labels, num_nodes, attributes, request.like)
    splits, is_ogb = take_splits(attributes, num_nodes), hasattr(source, "get_idx_split")
    listing = request.keeping(listing_of(edges, num_nodes, *columns))
    return build_graph(
        replace(listing, direction=False) if is_ogb else listing,
        features,
        labels,
        splits,
        name="data",
        task=request.task,
        directed=request.directed,
        notes=left_over(attributes, num_nodes, edges.shape[-1], is_ogb),
        like=request.like,
    )


def _the_graph(source: Any) -> tuple[Any, dict[str, Any]]:
    """With what a data set holds beside it."""
    graph, more = source, {}
    if not hasattr(type(source), "to_dict") and _is_collection(source):
        if len(source) != 1:
            raise InputError(f"This {type(source).__name__} holds {len(source):,} graphs. Give one of them.")
        graph = source[0]
        if isinstance(graph, tuple):  # as OGB's own NodePropPredDataset gives it
            graph, more["y"] = graph
        if hasattr(source, "get_idx_split"):
            more["get_idx_split()"] = source.get_idx_split()
    return graph, more


def _is_collection(source: Any) -> bool:
    return hasattr(source, "__len__") and hasattr(source, "__getitem__") and not isinstance(source, Mapping)
