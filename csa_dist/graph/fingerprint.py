"""A hash of all that training reads: the arrays and the classes, but not the graph's name or ids."""

import json
from dataclasses import replace

import numpy as np
import xxhash

from csa_dist.graph.feature_table import SparseTable, as_matrix, dense
from csa_dist.graph.graph import Graph
from csa_dist.import_paths import is_import_path

MOST_CELLS_AS_DENSE = 1 << 28
"""Up to here a sparse table is hashed with its zeros, so that it equals the same features given densely."""


def fingerprinted(graph: Graph, given: np.ndarray | None = None) -> Graph:
    """`given` is the dense array that the table stores, if there is one: format 1 hashed that."""
    hashed = graph if given is None else replace(graph, table=given)
    if isinstance(table := hashed.table, SparseTable) and np.prod(table.shape) <= MOST_CELLS_AS_DENSE:
        hashed = replace(hashed, table=np.broadcast_to(table.dtype.type(0), table.shape))
    digest = xxhash.xxh3_128(json.dumps(graph.info.classes).encode())
    if is_import_path(graph.info.task):  # the arrays tell the packaged tasks apart
        digest.update(graph.info.task.encode())
    for name, array in hashed.arrays().items():
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        if name == "features" and array is not table:
            matrix, step = as_matrix(table), (1 << 20) // array.shape[1] + 1
            for start in range(0, len(array), step):
                digest.update(dense(matrix[start : start + step]).data)
        else:
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return replace(graph, info=graph.info.model_copy(update={"fingerprint": digest.hexdigest()}))
