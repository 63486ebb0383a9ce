"""The rows of all edge tables as one listing, over the nodes of all types."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.edges.listing import MAX_TYPES, RELATION, EdgeColumn, Listing
from csa_dist.graph.tables.edges import EdgeRows, EdgeSource
from csa_dist.graph.tables.nodes import NodeIds


def join_edges(sources: Mapping[str, EdgeSource], read: list[EdgeRows], types: list[NodeIds]) -> Listing:
    """The ends are renumbered in place."""
    start, every_end = (
        0,
        [
            pair
            for s, rows in zip(sources.values(), read, strict=True)
            for pair in zip(s.nodes, rows.ends, strict=True)
        ],
    )
    for nodes in types:
        own = [end for each, end in every_end if each is nodes]
        if nodes.grows:
            nodes.settle(own)
        for end in own:
            end += start
        start += len(nodes.ids)

    names, numbers, columns, start = list[str](), list[np.ndarray](), list[EdgeColumn](), 0
    for (name, source), rows in zip(sources.items(), read, strict=True):
        own_names, count = source.table.edge_types, rows.ends.shape[1]
        if len(names) + len(own_names or [name]) > MAX_TYPES:
            raise InputError(f"There are over {MAX_TYPES} types of edge, which is the limit.")
        numbers.append(
            np.broadcast_to(np.uint8(len(names)), count) if rows.types is None else rows.types + len(names)
        )
        names += [f"{name}.{each}" for each in own_names] or [name] if len(sources) > 1 else own_names
        columns += [replace(column, start=start) for column in rows.columns]
        start += count
    named = [source.table.edge_type for source in sources.values() if source.table.edge_type]
    relation = None
    if names:
        called = named[0] if len(sources) == 1 else RELATION
        relation = EdgeColumn(
            called, "category", np.concatenate(numbers)[:, None], names, is_named=bool(named)
        )
    periods = [rows.periods for rows in read if rows.periods is not None]
    ends = read[0].ends if len(read) == 1 else np.hstack([rows.ends for rows in read])
    return Listing(ends, columns, relation, periods=np.concatenate(periods) if periods else None)
