"""Edges as a source lists them: a row each, with repeats, in compact columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import Edges, checked_ends

MAX_TYPES = 256
DIRECTION, COUNT, RELATION = "direction", "count", "relation"
"""The names of the columns that no table has."""


@dataclass(frozen=True)
class EdgeColumn:
    name: str
    kind: Literal["number", "time", "category"]
    values: np.ndarray
    """[rows, width]: numbers with NaN for none, or places in `words` with a negative one for none."""
    words: Sequence[str] = ()
    start: int = 0
    """Its first row, since a column belongs to one of several tables."""
    is_named: bool = False

    def covers(self, rows: np.ndarray) -> np.ndarray:
        return (rows >= self.start) & (rows < self.start + len(self.values))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Rows of other tables are empty."""
        values = self.values.take(rows - self.start, 0, mode="clip")
        if self.kind == "category":
            values = values.astype(np.int16).clip(min=-1)
        values[~self.covers(rows)] = -1 if self.kind == "category" else np.nan
        return values

    def among(self, chosen: np.ndarray) -> np.ndarray:
        return self.values[chosen[self.start : self.start + len(self.values)]]


@dataclass(frozen=True)
class Listing:
    ends: Edges
    columns: Sequence[EdgeColumn] = ()
    relation: EdgeColumn | None = None
    """Each row's type as uint8. Rows of different types stay different edges."""
    direction: bool | None = None
    count: bool | None = None
    """Whether these are kept as columns. None leaves that to the rows."""
    periods: np.ndarray | None = None
    """For each row, the first snapshot that has it: 0, 1 or 2."""

    @property
    def types(self) -> np.ndarray | None:
        return None if self.relation is None else self.relation.values[:, 0]

    @property
    def relations(self) -> Sequence[str]:
        return self.relation.words if self.relation else [""]

    def relations_until(self, period: int) -> list[str]:
        """Those that have rows in a snapshot."""
        has_rows = np.zeros(len(self.relations), bool)
        chosen = self.until(period)
        has_rows[slice(int(chosen.any())) if self.types is None else self.types[chosen]] = True
        return sorted(compress(self.relations, has_rows))

    @property
    def all_columns(self) -> list[EdgeColumn]:
        return [self.relation, *self.columns] if self.relation else [*self.columns]

    def until(self, period: int) -> np.ndarray:
        """Which rows a snapshot has. A self loop is in none."""
        proper = self.ends[0] != self.ends[1]
        return proper if self.periods is None else proper & (self.periods <= period)


def listing_of(edges: Edges, num_nodes: int, types: Any, weights: Any, attributes: Any) -> Listing:
    """From PyG's arrays. With none of them the edges are bare, and keep neither direction nor count."""
    ends = checked_ends(edges, num_nodes)
    given = {"edge_weight": weights, "edge_attr": attributes}
    columns = [number_column(name, each, len(ends[0])) for name, each in given.items() if each is not None]
    relation = None if types is None else numbered_types(types, len(ends[0]))
    keeps = None if columns or relation else False
    return Listing(ends, columns, relation, keeps, keeps)


def number_column(name: str, values: Any, count: int, start: int = 0) -> EdgeColumn:
    values = np.asarray(values)
    if values.ndim not in (1, 2) or len(values) != count or values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold a number, or a row of numbers, for each of the {count:,} edges.")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values if values.ndim == 2 else values[:, None], np.float32)
    return EdgeColumn(name, "number", values, start=start, is_named=True)


def numbered_types(types: Any, count: int) -> EdgeColumn:
    types = np.asarray(types)
    if types.shape != (count,) or types.dtype.kind not in "biuf" or (types != types.astype(np.uint8)).any():
        raise InputError(
            f"Edge types must be one whole number from 0 to {MAX_TYPES - 1} for each of the {count:,} edges."
        )
    words = [str(number) for number in range(int(types.max(initial=0)) + 1)]
    return EdgeColumn("edge_type", "category", types.astype(np.uint8)[:, None], words, is_named=True)
