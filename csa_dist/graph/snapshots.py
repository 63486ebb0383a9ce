"""The edges and the feature table of each snapshot, under one encoding that is fitted on the first.

The table's columns are each type's own features, and then for each type what is derived: a mark of the type,
a feature for each of its commonest ids if it has no others, and the totals over its edges.
"""

from collections.abc import Iterator

import numpy as np

from csa_dist.graph.derivation import Derivation
from csa_dist.graph.edges.fitting import check_like, fit_edges
from csa_dist.graph.edges.listing import Listing
from csa_dist.graph.edges.merging import Merged, merge_edges
from csa_dist.graph.feature_table import (
    DENSEST_SPARSE,
    NARROWEST_SPARSE,
    Matrix,
    as_table,
    count_nonzero,
    side_by_side,
    sparse,
)
from csa_dist.graph.graph import Snapshot
from csa_dist.graph.ids import rows_of
from csa_dist.graph.row_space import PERIODS, RowSpace
from csa_dist.graph.scaling import fit_scale
from csa_dist.graph.structure import structural_features

MOST_IDENTITIES, FEWEST_NEIGHBOURS = 1000, 5
"""An id with fewer neighbours has too little to learn a feature of its own from."""


def build_snapshots(
    space: RowSpace, listing: Listing, directed: bool, like: Derivation | None, notes: list[str]
) -> tuple[list[Snapshot], Derivation]:
    """One snapshot, or three if nodes and edges have periods. `like` is a training graph's derivation."""
    space.renumber(listing.ends)
    if like:
        check_like(listing, like, space.size, notes)
    how = like or fit_edges(listing, space.node_types[: space.present(0)], directed, space.orderings(), notes)
    is_sparse = False

    def snapshot(period: int) -> Snapshot:
        nonlocal is_sparse
        merged, present = merge_edges(listing, period, space.size, how, directed), space.present(period)
        if not period and not like:
            _fit_nodes(space, merged, how)
        blocks, adjacency = list(_blocks(space, merged, how)), merged.adjacency
        is_sparse = is_sparse if period else _is_best_sparse(space, blocks)
        existing = None if isinstance(space.order, slice) else space.order[:present]
        if period == periods[-1] and (adjacency.self_loops or adjacency.repeats):
            repeats = "summed up " * how.reads_edges + f"{adjacency.repeats:,} repeated edge(s)"
            notes.append(f"Dropped {adjacency.self_loops:,} self loop(s) and {repeats}.")
        return Snapshot(
            offsets=adjacency.offsets,
            neighbours=adjacency.neighbours,
            table=as_table(side_by_side(blocks, space.size, is_sparse, existing)),
            edge_features=merged.features,
            edge_types=adjacency.types,
            present=None if present == space.size else present,
        )

    periods = range(1 if space.periods is None else PERIODS)
    # After the first, which is fitted, comes the largest, while there is most room for its sorting.
    built = {period: snapshot(period) for period in (0, *periods[:0:-1])}
    if space.types[0].features is None:
        notes.append("There are no features: derived some from the graph's structure.")
    return [built[period] for period in periods], how


def _fit_nodes(space: RowSpace, merged: Merged, how: Derivation) -> None:
    offsets, neighbours = merged.adjacency.offsets, merged.adjacency.neighbours
    for place, kind in enumerate(space.types):
        rows = space.rows_of(place)
        early = rows[rows < space.present(0)]
        scales = {name: fit_scale(t.values[early], t.nature) for name, t in merged.node_totals.items()}
        if any(scales.values()):
            how.node_scales[kind.name] = {name: scale for name, scale in scales.items() if scale}
        if place and kind.features is None:  # the labelled type would only learn its training labels by heart
            degrees = np.maximum(np.diff(offsets), np.bincount(neighbours, minlength=space.size))[rows]
            commonest = np.argsort(-degrees, kind="stable")[:MOST_IDENTITIES]
            ids = kind.own_ids().take(commonest[degrees[commonest] >= FEWEST_NEIGHBOURS])
            how.identities[kind.name] = [str(each) for each in ids.to_pylist()]


def _blocks(space: RowSpace, merged: Merged, how: Derivation) -> Iterator[tuple[int, Matrix]]:
    """With their rows in the source's order."""
    if space.types[0].features is None:
        yield 0, structural_features(merged.adjacency.offsets, merged.adjacency.neighbours)[space.rows_of(0)]
    yield from (
        (start, t.features)
        for start, t in zip(space.starts, space.types, strict=True)
        if t.features is not None
    )
    for place, (start, kind) in enumerate(zip(space.starts, space.types, strict=True)):
        if len(space.types) > 1:
            yield start, np.ones((kind.size, 1), np.float32)
        if ids := how.identities.get(kind.name):
            import pyarrow as pa

            found = rows_of(pa.array(ids, pa.large_string()), kind.own_ids())
            cells = found[found >= 0], np.flatnonzero(found >= 0)
            yield start, sparse((np.ones(len(cells[0]), np.float32), cells), (kind.size, len(ids)))
        for name, scale in how.node_scales.get(kind.name, {}).items():
            values = merged.node_totals[name].values
            if len(space.types) == 1:
                del merged.node_totals[name]  # to make room for the table
            yield start, scale.scaled(values[space.rows_of(place)])[:, None]


def _is_best_sparse(space: RowSpace, blocks: list[tuple[int, Matrix]]) -> bool:
    if any(hasattr(kind.features, "tocsr") for kind in space.types):
        return True
    if (width := sum(block.shape[1] for _, block in blocks)) < NARROWEST_SPARSE:
        return False
    if space.periods is not None:
        blocks = [(start, block[space.periods[start:][: block.shape[0]] == 0]) for start, block in blocks]
    return sum(count_nonzero(block) for _, block in blocks) <= DENSEST_SPARSE * width * space.present(0)
