"""A PyG `Data` object, or a PyG or OGB data set of one graph. What it says of nodes is used or refused."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.graph import Graph, GraphInfo
from csa_dist.graph.objects.attributes import entries, rows_of, take
from csa_dist.graph.objects.given_splits import PART_WORDS, take_splits
from csa_dist.quoting import quoted

FEATURE_NAMES = ("feat", "feats", "feature", "features", "node_feat", "node_features", "node_attr")
LABEL_NAMES = ("label", "labels", "node_label")
BOOKKEEPING = ("batch", "ptr", "stopping_mask")
"""PyG's own, which say nothing that training needs."""


def read_data(source: Any, directed: bool = False, like: GraphInfo | None = None) -> Graph:
    """With `like`, the training graph of the model that is to predict, there may be no labels."""
    attributes = _attributes(source)
    edges, weights, size = _take_edges(attributes, source)
    features, labels = take(attributes, "x", *FEATURE_NAMES), take(attributes, "y", *LABEL_NAMES)
    types, stated = take(attributes, "edge_type"), attributes.pop("num_nodes", size)
    at_least = max(rows_of(labels) or 0, edges.max(initial=-1) + 1)  # the last nodes may have no edges
    num_nodes = int(stated or rows_of(features) or at_least)
    labels = _checked_labels(labels, num_nodes, attributes, like)
    splits = take_splits(attributes, num_nodes)
    notes = _left_over(attributes, num_nodes, edges.shape[-1], is_ogb=hasattr(source, "get_idx_split"))
    return build_graph(
        edges,
        features,
        labels,
        splits,
        name="data",
        directed=directed,
        edge_types=types,
        edge_weights=weights,
        notes=notes,
        like=like,
    )


def _attributes(source: Any) -> dict[str, Any]:
    graph, more = source, {}
    if not hasattr(type(source), "to_dict") and _is_collection(source):
        if len(source) != 1:
            raise InputError(f"This {type(source).__name__} holds {len(source):,} graphs. Give one of them.")
        graph = source[0]
        if isinstance(graph, tuple):  # as OGB's own NodePropPredDataset gives it
            graph, more["y"] = graph
        if hasattr(source, "get_idx_split"):
            more["get_idx_split()"] = source.get_idx_split()
    given = graph.to_dict() if hasattr(graph, "to_dict") else graph if isinstance(graph, Mapping) else {}
    return {
        name: value
        for name, value in {**given, **more}.items()
        if isinstance(name, str) and value is not None
    }


def _is_collection(source: Any) -> bool:
    return hasattr(source, "__len__") and hasattr(source, "__getitem__") and not isinstance(source, Mapping)


def _take_edges(attributes: dict[str, Any], source: Any) -> tuple[np.ndarray, np.ndarray | None, int | None]:
    """The edges, their weights, and the number of nodes if a matrix gives it."""
    transposed, matrix = attributes.pop("adj_t", None), attributes.pop("adj", None)
    weights = take(attributes, "edge_weight")
    if (edges := take(attributes, "edge_index")) is not None:
        return edges, weights, None
    if transposed is None and matrix is None:
        raise InputError(
            "A source is a name, a path, a homogeneous PyG Data object or a data set of one; "
            f"this {type(source).__name__} has no edge_index or adj_t."
        )
    edges, values, size = entries(matrix if transposed is None else transposed)
    return edges if transposed is None else edges[::-1], weights if values is None else values, size


def _checked_labels(
    labels: np.ndarray | None, num_nodes: int, others: dict[str, Any], like: GraphInfo | None
) -> np.ndarray:
    if labels is None and like:
        return np.full(num_nodes, np.nan)
    if labels is None:
        raise InputError("The graph has no y." + f" Name the labels among {quoted(others)} y." * bool(others))
    if rows_of(labels) != num_nodes:
        raise InputError(f"y must hold a label for each of the {num_nodes:,} nodes, not {labels.shape}.")
    if labels.dtype.kind not in "biuf":
        raise InputError("y must hold class numbers. For named classes, give the graph to prepare as tables.")
    return labels


def _left_over(attributes: dict[str, Any], num_nodes: int, num_edges: int, is_ogb: bool) -> list[str]:
    """Refuse what may be features or a split. OGB's extras, such as node_year, are neither by its rules."""
    unused, refused = [], []
    for name, value in attributes.items():
        rows, words = rows_of(value), set(name.lower().split("_"))
        is_of_edges = bool(words & {"edge", "edges"}) or (name == "weight" and rows == num_edges)
        is_of_nodes = rows is not None and (rows == num_nodes or bool(words & set(PART_WORDS)))
        if is_of_nodes and not (is_of_edges or name in BOOKKEEPING or (is_ogb and name.startswith("node_"))):
            refused.append(name)
        elif rows in (num_nodes, num_edges):
            unused.append(name)
    if refused:
        raise InputError(
            f"The graph's {quoted(refused, 10)} would go unused. Put features in x, and a split in "
            f"train_mask, val_mask and test_mask; remove the rest, as with `del data[{refused[0]!r}]`."
        )
    return [f"Left out {quoted(unused, 10)}."] if unused else []
