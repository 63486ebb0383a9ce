"""A graph object's attributes as NumPy arrays, read without importing the library that made them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.quoting import quoted


def take(attributes: dict[str, Any], usual: str, *others: str) -> np.ndarray | None:
    """Remove and return an attribute by its usual name or, failing that, by its one other name."""
    names = [usual] if usual in attributes else [name for name in others if name in attributes]
    if len(names) > 1:
        raise InputError(f"The graph has no {usual}, and {quoted(names)} could each be it. Name one {usual}.")
    return as_array(attributes.pop(names[0])) if names else None


def as_array(value: Any) -> np.ndarray:
    if hasattr(value, "toarray"):  # SciPy's
        return np.asarray(value.toarray())
    if not hasattr(value, "detach"):
        return np.asarray(value)
    # PyG's EdgeIndex would make an adjacency matrix of itself.
    tensor = (value.as_tensor() if hasattr(value, "as_tensor") else value).detach().cpu().to_dense()
    return np.asarray((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def entries(matrix: Any) -> tuple[np.ndarray, np.ndarray | None, int]:
    """A square matrix's rows and columns as [2, entries], their values unless all are 1, and its size."""
    if hasattr(matrix, "sparse_sizes"):  # torch_sparse's
        rows, columns, values = matrix.coo()
        shape = matrix.sparse_sizes()
    elif hasattr(matrix, "to_sparse_coo"):
        found = matrix.to_sparse_coo().coalesce()
        (rows, columns, *_), values, shape = found.indices(), found.values(), found.shape
    else:
        from scipy.sparse import coo_array

        found = coo_array(matrix)
        rows, columns, values, shape = found.row, found.col, found.data, found.shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"An adjacency matrix has a row and a column for each node, not {list(shape)}.")
    weights = None if values is None else as_array(values)
    is_weighted = weights is not None and (weights != 1).any()
    return np.stack([as_array(rows), as_array(columns)]), weights if is_weighted else None, shape[0]


def rows_of(value: Any) -> int | None:
    """How many rows an array or a list has; None for anything else."""
    if isinstance(value, str | Mapping):
        return None
    shape: Any = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
    return shape[0] if len(shape) else None
