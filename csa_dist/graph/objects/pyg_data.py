"""A PyG `Data` object, read through its attributes so that PyG need not be imported."""

from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.graph import Graph
from csa_dist.graph.splits import split_from_masks

MASKS = (("train_mask",), ("val_mask", "valid_mask"), ("test_mask",))


def read_data(data: Any, directed: bool = False) -> Graph:
    """Read `edge_index` and `y`, and where present `x`, the three masks, `edge_type` and `edge_weight`."""
    edges, labels = _array(data, "edge_index"), _array(data, "y")
    if edges is None or labels is None:
        raise InputError(
            "A source is a name, a path, or a homogeneous PyG Data object with edge_index and y; "
            f"this {type(data).__name__} has no {'edge_index' if edges is None else 'y'}."
        )
    if labels.ndim == 0 or len(labels) != data.num_nodes:
        raise InputError(f"y must hold a label for each of the {data.num_nodes:,} nodes, not {labels.shape}.")
    return build_graph(
        edges,
        _array(data, "x"),
        labels,
        _splits(data, len(labels)),
        name="data",
        directed=directed,
        edge_types=_array(data, "edge_type"),
        edge_weights=_array(data, "edge_weight"),
    )


def _array(data: Any, *names: str) -> np.ndarray | None:
    value = next((found for name in names if (found := getattr(data, name, None)) is not None), None)
    if value is None:
        return None
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu().to_dense()
    return np.asarray((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def _splits(data: Any, num_nodes: int) -> np.ndarray | None:
    """Masks are [nodes] or [nodes, splits]; a single one serves every split, as in WikiCS."""
    masks = [_array(data, *names) for names in MASKS]
    if all(mask is None for mask in masks):
        return None
    columns = [np.zeros((1, num_nodes), bool) if mask is None else np.atleast_2d(mask.T) for mask in masks]
    count = max(map(len, columns))
    if any(len(mask) not in (1, count) for mask in columns):
        raise InputError("train_mask, val_mask and test_mask hold different numbers of splits.")
    return np.stack(
        [
            split_from_masks(num_nodes, *(mask[index % len(mask)] for mask in columns))
            for index in range(count)
        ]
    )
