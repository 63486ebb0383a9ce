"""What PyG keeps for one type of node or edge, whether in a `Data` object or in a `HeteroData` one."""

from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.feature_table import Matrix, sparse
from csa_dist.graph.graph import GraphInfo
from csa_dist.graph.objects.attributes import as_array, entries, rows_of, take
from csa_dist.graph.objects.given_splits import PART_WORDS
from csa_dist.quoting import quoted

FEATURE_NAMES = ("feat", "feats", "feature", "features", "node_feat", "node_features", "node_attr")
LABEL_NAMES = ("label", "labels", "node_label")
BOOKKEEPING = ("batch", "ptr", "stopping_mask")
"""PyG's own, which say nothing that training needs."""


def take_features(attributes: dict[str, Any]) -> Matrix | None:
    """Sparse ones stay sparse."""

    def as_features(value: Any) -> Matrix:
        if hasattr(value, "sparse_sizes") or "sparse" in str(getattr(value, "layout", "")):
            places, values, shape = entries(value)
            return sparse((values, tuple(places)), shape)
        return value if hasattr(value, "tocsr") else as_array(value)

    return take(attributes, "x", *FEATURE_NAMES, convert=as_features)


def take_edges(
    attributes: dict[str, Any], source: Any, is_square: bool = True
) -> tuple[np.ndarray, np.ndarray | None, int | None]:
    """The edges, their weights, and the number of nodes if a matrix gives it."""
    transposed, matrix = attributes.pop("adj_t", None), attributes.pop("adj", None)
    weights = take(attributes, "edge_weight")
    if (edges := take(attributes, "edge_index")) is not None:
        return edges, weights, None
    if transposed is None and matrix is None:
        raise InputError(
            "A source is a name, a path, a PyG Data or HeteroData object or a data set of one; "
            f"this {type(source).__name__} has no edge_index or adj_t."
        )
    edges, values, shape = entries(matrix if transposed is None else transposed)
    if len(shape) != 2 or (is_square and shape[0] != shape[1]):
        raise InputError(f"An adjacency matrix has a row and a column for each node, not {list(shape)}.")
    return edges if transposed is None else edges[::-1], values if (values != 1).any() else weights, shape[0]


def checked_labels(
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


def left_over(attributes: dict[str, Any], num_nodes: int, num_edges: int, is_ogb: bool) -> list[str]:
    """Refuse what may be features or a split. OGB's extras, such as node_year, are neither by its rules.

    A count is -1 for a store that is of the other sort.
    """
    unused, refused = [], []
    for name, value in attributes.items():
        rows, words = rows_of(value), set(name.lower().split("_"))
        is_of_edges = bool(words & {"edge", "edges"}) or (name == "weight" and rows == num_edges)
        is_of_nodes = (
            rows is not None and num_nodes >= 0 and (rows == num_nodes or bool(words & set(PART_WORDS)))
        )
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
