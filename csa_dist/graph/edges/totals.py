"""What the listed rows add up to, for each edge and for each node, before any scaling.

             an edge                       a node, in and out apart
  rows       their count, each way         their count, and that of the neighbours
  a number   its sum, each way             its sum, mean and spread
  a time     the latest one's age          the latest and the earliest one's age, and the spread
  a category the mean of its rows' codes   each value's share

Attention takes a mean and cannot count, which is why the nodes get totals too.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from csa_dist.graph.adjacency import Piece
from csa_dist.graph.derivation import Derivation
from csa_dist.graph.edges.listing import COUNT, DIRECTION, EdgeColumn, Listing
from csa_dist.graph.edges.orientation import folded
from csa_dist.graph.feature_table import sparse
from csa_dist.graph.scaling import Nature

SIDES = ("in", "out")
MOST_NUMBERS_APART = 4
"""With more, an edge sums both directions together, to stay narrow."""


class Total(NamedTuple):
    name: str
    values: np.ndarray  # NaN where there is nothing to total
    nature: Nature = "any"


class Totals:
    def __init__(
        self,
        piece: Piece,
        listing: Listing,
        how: Derivation,
        ends_of_time: Mapping[str, float],
        directed: bool,
    ) -> None:
        self.how, self.directed, self.ends_of_time = how, directed, ends_of_time
        self.columns = [column for column in listing.all_columns if column.name in how.widths]
        self.has_relation = listing.relation is not None and listing.relation.name in how.widths
        oriented = np.array([name in how.oriented for name in listing.relations])
        self.piece = piece if directed else folded(piece, self.columns, oriented)
        self.values = [self._read(column) for column in self.columns]
        self.stored = self.piece.counts[:, 0] > 0 if directed else slice(None)

    def of_edges(self) -> Iterator[Total]:
        """For all of the piece's edges, of which a directed graph has only the `stored` ones."""
        piece, how = self.piece, self.how
        sides = SIDES if how.oriented and not self.directed else SIDES[:1]
        if how.counts or (len(sides) == 2 and not self.has_relation):
            counts = np.log1p(piece.counts, dtype=np.float32) if how.counts else piece.counts.clip(max=1)
            for side, values in zip(sides, counts.astype(np.float32).T, strict=False):
                yield Total(f"{COUNT if how.counts else DIRECTION}: {side}", values, "mostly zero")
        numbers = sum(how.widths[column.name] for column in self.columns if column.kind == "number")
        is_joint = len(sides) == 2 and numbers > MOST_NUMBERS_APART
        is_read = ~piece.is_out if self.directed else np.ones(len(piece.rows), bool)
        for column, values in zip(self.columns, self.values, strict=True):
            if column.kind == "category":
                for place, code in enumerate(self._mean_codes(column, values, len(sides), is_read).T):
                    yield Total(f"{column.name}: code {place}", code, "mostly zero")
            elif column.kind == "time":
                ages = np.where(is_read, values[:, 0], np.nan)
                yield Total(f"{column.name}: latest", np.fmin.reduceat(ages, piece.starts))
            else:
                yield from self._sums(
                    column, values, piece.edges * 2 if is_joint else piece.sides, sides[: 2 - is_joint]
                )

    def of_nodes(self) -> Iterator[Total]:
        piece, size = self.piece, 2 * len(self.piece.nodes)
        groups = 2 * piece.targets[piece.edges] + piece.is_out
        rows = np.bincount(groups, minlength=size)
        edges, sides = np.nonzero(piece.counts)
        neighbours = np.bincount(2 * piece.targets[edges] + sides, minlength=size)
        totals = [
            Total("neighbours", np.log1p(neighbours), "logarithm"),
            *[Total("rows", np.log1p(rows), "logarithm")] * self.how.counts,
        ]
        for column, values in zip(self.columns, self.values, strict=True):
            if column.kind != "category":
                totals += _of_numbers(column, values, column.covers(piece.rows), groups, size)
                continue
            words = self.how.words[column.name]
            cells = (values + 1) * size + groups[:, None]
            counts = np.bincount(cells.ravel(), minlength=(len(words) + 1) * size).reshape(-1, size)[1:]
            for word, shares in zip(words, counts / rows.clip(min=1), strict=True):
                totals.append(Total(f"{column.name}: share of {word}", shares, "mostly zero"))
        for place, side in enumerate(SIDES if self.how.oriented or self.directed else SIDES[:1]):
            for name, values, nature in totals:
                with np.errstate(over="ignore"):
                    own = values[place::2].astype(np.float32)
                yield Total(f"{name}, {side}", own, nature)

    def _read(self, column: EdgeColumn) -> np.ndarray:
        """Categories as their ranks, and times as ages, which mean the same in every snapshot."""
        values = column.at(self.piece.rows)
        if column.kind == "category":
            ranks = {word: rank for rank, word in enumerate(self.how.words[column.name])}
            return np.array([*(ranks.get(word, -1) for word in column.words), -1]).take(values)
        if column.kind == "time":
            ages = (self.ends_of_time[column.name] - values) / self.how.time_units[column.name]
            return np.log1p(ages.clip(min=0), dtype=np.float32)
        return values

    def _sums(
        self, column: EdgeColumn, values: np.ndarray, groups: np.ndarray, sides: tuple[str, ...]
    ) -> Iterator[Total]:
        piece, size = self.piece, self.piece.counts.size
        for place, numbers in enumerate(values.T):
            known = np.isfinite(numbers)
            sums = np.bincount(groups[known], numbers[known], size).astype(np.float64, copy=False)
            sums[np.bincount(groups[known], minlength=size) == 0] = np.nan
            for side, own in zip(sides, sums.reshape(-1, 2).T, strict=False):
                yield Total(f"{column.name}: sum {place} {side}", own)
        is_empty = ~np.isfinite(values).all(1) & column.covers(piece.rows) & ~(piece.is_out & self.directed)
        flags = np.zeros(len(piece.targets), np.float32)
        flags[piece.edges[is_empty]] = 1
        yield Total(f"{column.name}: empty", flags)

    def _mean_codes(
        self, column: EdgeColumn, ranks: np.ndarray, sides: int, is_read: np.ndarray
    ) -> np.ndarray:
        piece, codes = self.piece, _codes(len(self.how.words[column.name]) * sides, self.how.code_width)
        weights = (ranks >= 0) * (is_read / piece.counts.ravel()[piece.sides]).astype(np.float32)[:, None]
        symbols = ranks.clip(min=0) * sides + (piece.is_out & is_read)[:, None]
        starts = np.append(piece.starts, len(ranks)) * ranks.shape[1]
        return sparse((weights.ravel(), symbols.ravel(), starts), (len(piece.targets), len(codes))) @ codes


def _of_numbers(
    column: EdgeColumn, values: np.ndarray, is_own: np.ndarray, groups: np.ndarray, size: int
) -> Iterator[Total]:
    for place, numbers in enumerate(values.T):
        known = np.isfinite(numbers)
        numbers, members = numbers[known], groups[known]
        counts, sums = np.bincount(members, minlength=size), np.bincount(members, numbers, size)
        with np.errstate(invalid="ignore"):
            means = sums / counts
            spreads = np.sqrt(np.bincount(members, np.square(numbers - means[members]), size) / counts)
        yield Total(f"{column.name}: spread {place}", spreads)
        if column.kind == "number":
            yield from (
                Total(f"{column.name}: sum {place}", sums),
                Total(f"{column.name}: mean {place}", means),
            )
            continue
        for name, pick, start in (("latest", np.minimum, np.inf), ("earliest", np.maximum, -np.inf)):
            pick.at(ages := np.full(size, start, numbers.dtype), members, numbers)
            yield Total(f"{column.name}: {name}", ages)
    empty = np.bincount(groups[is_own & ~np.isfinite(values).all(1)], minlength=size)
    yield Total(f"{column.name}: empty", np.log1p(empty), "mostly zero")


@cache
def _codes(symbols: int, width: int) -> np.ndarray:
    """One-hot for the commonest. The rest get fixed random directions, so that they too can be told apart."""
    width = min(width, symbols)
    signs = np.random.RandomState(0).choice([-1, 1], (symbols - width, width))  # a stream that never changes
    return np.vstack([np.eye(width), signs / width**0.5]).astype(np.float32)
