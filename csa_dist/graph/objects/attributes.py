"""A graph object's attributes as NumPy arrays, read without importing the library that made them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.quoting import quoted


def take(
    attributes: dict[str, Any], usual: str, *others: str, convert: Callable[[Any], Any] | None = None
) -> Any:
    """Remove and return an attribute by its usual name or, failing that, by its one other name."""
    names = [usual] if usual in attributes else [name for name in others if name in attributes]
    if len(names) > 1:
        raise InputError(f"The graph has no {usual}, and {quoted(names)} could each be it. Name one {usual}.")
    return (convert or as_array)(attributes.pop(names[0])) if names else None


def as_array(value: Any) -> np.ndarray:
    if hasattr(value, "toarray"):  # SciPy's
        return np.asarray(value.toarray())
    if not hasattr(value, "detach"):
        return np.asarray(value)
    # PyG's EdgeIndex would make an adjacency matrix of itself.
    tensor = (value.as_tensor() if hasattr(value, "as_tensor") else value).detach().cpu().to_dense()
    return np.asarray((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    """A matrix's rows and columns as [2, entries], their values, and its shape."""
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
    values = np.ones(len(rows), np.float32) if values is None else as_array(values)
    return np.stack([as_array(rows), as_array(columns)]), values, tuple(shape)


def rows_of(value: Any) -> int | None:
    """How many rows an array or a list has; None for anything else."""
    if isinstance(value, str | Mapping):
        return None
    shape: Any = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
    return shape[0] if len(shape) else None
