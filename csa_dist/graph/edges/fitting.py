"""Deciding, on the first snapshot alone, what a listing's edge features hold and how they are scaled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import CHUNK, Piece, map_pieces
from csa_dist.graph.derivation import Derivation
from csa_dist.graph.edges.listing import EdgeColumn, Listing
from csa_dist.graph.edges.orientation import Ordering, folded, is_many, is_mirrored, is_oriented
from csa_dist.graph.edges.totals import Total, Totals
from csa_dist.graph.row_space import PERIODS
from csa_dist.graph.scaling import fit_scale
from csa_dist.quoting import quoted

SAMPLE, FEWEST_MIRRORED = 1 << 18, 100
WIDEST_CODE, NARROWEST_CODE, CODE_CELLS = 16, 6, 1 << 28
MOST_WORDS, FEWEST_WORDS, SHARE_CELLS = 100, 16, 1 << 26
"""A column of categories gets fewer features on a large graph, to take about this many cells."""
GROWTH = 8
"""About how many times the first snapshot's rows all three hold. The true figure must have no say."""


def fit_edges(
    listing: Listing, node_types: np.ndarray, directed: bool, orders: Sequence[Ordering], notes: list[str]
) -> Derivation:
    """`node_types` covers the nodes of the first snapshot."""
    how = Derivation()
    if not listing.all_columns and listing.direction is False and listing.count is False:
        return how
    chosen, num_nodes = listing.until(0), len(node_types)
    rows = max(int(np.count_nonzero(chosen)), 1)
    growth = 1 if listing.periods is None else GROWTH
    most_words = int(np.clip(SHARE_CELLS // max(growth * num_nodes, 1), FEWEST_WORDS, MOST_WORDS))
    columns = [column for column in listing.all_columns if _fit_column(column, chosen, most_words, how)]
    if constant := [column.name for column in listing.columns if column.name not in how.widths]:
        notes.append(f"Left out {len(constant)} column(s) with one value for all edges: {quoted(constant)}.")
    how.code_width = (
        int(np.clip(CODE_CELLS // (growth * rows), NARROWEST_CODE, WIDEST_CODE)) if how.words else 0
    )

    pieces = _sample(listing, chosen, num_nodes)
    how.oriented = _oriented(listing, pieces, columns, node_types, () if directed else orders)
    how.one_way = [
        name
        for name, mirrored in _mirrored(listing, pieces, columns).items()
        if name in how.oriented and mirrored.mean() < 0.5
    ]
    oriented = np.array([directed or name in how.oriented for name in listing.relations])
    counts = _gathered(pieces, lambda piece: folded(piece, columns, oriented).counts.ravel())
    varying = int(np.count_nonzero(counts > counts[counts > 0].min(initial=rows))) // 2
    is_log = is_many(varying, int(np.count_nonzero(counts)) // 2) or bool(varying and columns)
    how.counts = is_log if listing.count is None else listing.count

    ends, totals = ends_of_time(listing, chosen), dict[str, list[Total]]()
    for each in (Totals(piece, listing, how, ends, directed) for piece in pieces):
        for total in each.of_edges():
            totals.setdefault(total.name, []).append(total._replace(values=total.values[each.stored]))
    for name, parts in totals.items():
        if scale := fit_scale(np.concatenate([part.values for part in parts]), parts[0].nature):
            how.edge_scales[name] = scale
    how.relations = listing.relations_until(0) if how.reads_edges else []
    return how


def check_like(listing: Listing, how: Derivation, num_nodes: int, notes: list[str]) -> None:
    """Refuse a newer graph that lacks a column which training read, or has lost its direction."""
    widths = {column.name: _width(column) for column in listing.all_columns}
    for name, width in how.widths.items():
        if widths.get(name) != width:
            raise InputError(f"The edges need {name!r} with {width} value(s) each, as in the training graph.")
    if unread := [column.name for column in listing.columns if column.name not in how.widths]:
        notes.append(f"Left out the edges' {quoted(unread)}, which training did not use.")
    if how.one_way and (chosen := listing.until(PERIODS - 1)).any():
        columns = [column for column in listing.all_columns if column.name in how.widths]
        for name, mirrored in _mirrored(listing, _sample(listing, chosen, num_nodes), columns).items():
            if name in how.one_way and len(mirrored) >= FEWEST_MIRRORED and mirrored.all():
                raise InputError(
                    f"The edges{f' {name!r}' * bool(name)} are all listed both ways, and in training their "
                    "direction told the ends apart. List them as in training."
                )


def ends_of_time(listing: Listing, chosen: np.ndarray) -> dict[str, float]:
    """What ages are counted back from: the latest time, but for a few that may be mistyped."""
    times = (column for column in listing.columns if column.kind == "time")
    return {column.name: _quantiles(column.among(chosen))[1] for column in times}


def _sample(listing: Listing, chosen: np.ndarray, num_nodes: int) -> list[Piece]:
    """Of pairs, each with all its rows."""
    sample, step = chosen.copy(), int(np.count_nonzero(chosen)) // SAMPLE | 1
    for start in range(0, len(sample), CHUNK):
        sources, targets = (end[start : start + CHUNK].astype(np.uint32) for end in listing.ends)
        sample[start : start + CHUNK] &= (sources + targets) % step == 0
    return list(map_pieces(lambda piece: piece, listing.ends, listing.types, sample, max(num_nodes, 1)))


def _mirrored(listing: Listing, pieces: list[Piece], columns: list[EdgeColumn]) -> dict[str, np.ndarray]:
    """For each relation by name, which of its edges have the same rows both ways."""
    types = _gathered(pieces, lambda piece: piece.types)
    mirrored = _gathered(pieces, lambda piece: is_mirrored(piece, columns))
    return dict(sorted((listing.relations[kind], mirrored[types == kind]) for kind in np.unique(types)))


def _fit_column(column: EdgeColumn, chosen: np.ndarray, most_words: int, how: Derivation) -> bool:
    """False if it is the same for all edges."""
    values = column.among(chosen)
    if not values.size or ((values == values[0]) | (np.isnan(values) & np.isnan(values[0]))).all():
        return False
    if column.kind == "category":
        counts = np.zeros(len(column.words), np.int64)
        for start in range(0, len(values), CHUNK):
            places = values[start : start + CHUNK]
            counts += np.bincount(places[places >= 0], minlength=len(counts))
        ranked = sorted((-count, word) for count, word in zip(counts, column.words, strict=True) if count)
        how.words[column.name] = [word for _, word in ranked[:most_words]]
    elif column.kind == "time":
        first, last = _quantiles(values)
        how.time_units[column.name] = (last - first) / 100 or 1.0
    how.widths[column.name] = _width(column)
    return True


def _width(column: EdgeColumn) -> int:
    return column.values.shape[1] if column.kind == "number" else 1


def _quantiles(times: np.ndarray) -> tuple[float, float]:
    some = times[:: len(times) // SAMPLE + 1]
    if not len(known := some[np.isfinite(some)]):
        return 0.0, 0.0
    return float(np.quantile(known, 0.001, method="lower")), float(np.quantile(known, 0.999, method="higher"))


def _oriented(
    listing: Listing,
    pieces: list[Piece],
    columns: list[EdgeColumn],
    node_types: np.ndarray,
    orders: Sequence[Ordering],
) -> list[str]:
    if listing.direction is False:
        return []
    ends = _gathered(
        pieces, lambda piece: np.stack([piece.neighbours, piece.targets + piece.nodes.start], 1)
    ).T
    types, counts = (
        _gathered(pieces, lambda piece: piece.types),
        _gathered(pieces, lambda piece: piece.counts),
    )
    mirrored = _gathered(pieces, lambda piece: is_mirrored(piece, columns))
    oriented = []
    for kind in np.unique(types):
        pairs = np.flatnonzero((types == kind) & (ends[0] < ends[1]))
        joins_two_types = np.diff(node_types[ends[:, pairs]], axis=0).any()
        if (
            listing.direction
            or joins_two_types
            or is_oriented(ends[:, pairs], mirrored[pairs], counts[pairs], orders)
        ):
            oriented.append(listing.relations[kind])
    return sorted(oriented)


def _gathered(pieces: list[Piece], part: Callable[[Piece], Any]) -> np.ndarray:
    return np.concatenate([part(piece) for piece in pieces])
