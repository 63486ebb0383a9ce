"""Between the user's own node ids and rows of the graph."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.graph import Graph
from csa_dist.quoting import quoted

if TYPE_CHECKING:
    import pyarrow as pa


def node_ids(graph: Graph) -> "pa.Array":
    """Each node's id as the user wrote it, or its row number where the source has no ids."""
    import pyarrow as pa

    if graph.ids is not None:
        return graph.ids
    rows = np.arange(graph.num_nodes, dtype=np.int64)
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])


def find_rows(
    graph: Graph, ids: "Sequence[str | int] | np.ndarray | pa.Array | pa.ChunkedArray"
) -> np.ndarray:
    """The int32 row of each id, in the order given. Ids are compared as text: 7 finds "7", but not "007"."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not isinstance(ids, pa.Array | pa.ChunkedArray):
        ids = pa.array([str(one) for one in ids], pa.large_string())
    wanted = ids.cast(pa.large_string())
    known = node_ids(graph).cast(pa.large_string())
    # Hashing the wanted ids and scanning the graph's is far quicker than hashing the graph's.
    matches = pc.indices_nonzero(pc.is_in(known, wanted))
    rows = matches.take(pc.index_in(wanted, known.take(matches)))
    if rows.null_count:
        unknown = wanted.filter(rows.is_null())
        examples = quoted(unknown[:6].to_pylist())
        raise InputError(
            f"{len(unknown):,} id(s) are not in the graph '{graph.info.name}', such as {examples}."
        )
    return np.asarray(rows, np.int32)
