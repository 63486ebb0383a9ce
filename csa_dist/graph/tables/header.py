"""Where a table begins among the first rows of a text file, and whether it begins with a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import pyarrow as pa

from csa_dist.graph.ids import rows_of
from csa_dist.graph.tables.names import simplified, spellings

WIDEST = 20
"""Rows of thousands of cells are judged by their first and last few."""


@dataclass(frozen=True)
class Clues:
    """What the reader of a table knows of it beforehand."""

    names: Sequence[Sequence[str]]
    """Groups of column names. A header is likely to have all of some group."""
    ids: pa.Array | None = None
    places: Sequence[int] = (0,)
    """The columns in which a table with no header has its ids."""

    def known(self, cells: Sequence[str]) -> set[str]:
        if self.ids is None:
            return set()
        return set(compress(cells, rows_of(pa.array(cells, pa.large_string()), self.ids) >= 0))

    def count(self, names: Sequence[str]) -> int:
        """How many of `names` were expected. A number is no evidence, since any row may hold it."""
        found = {spelling for name in names if not name.isdecimal() for spelling in spellings(name)}
        return sum(len(group) for group in self._groups if group <= found)

    @cached_property
    def _groups(self) -> set[frozenset[str]]:
        return {frozenset(map(simplified, group)) for group in self.names}


@dataclass(frozen=True)
class Row:
    cells: list[str]
    start: int
    """The number of lines above it."""
    end: int

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "%", "//"))

    @property
    def names(self) -> list[str]:
        """The cells as a header, which NumPy and SNAP write as a comment."""
        first = re.sub(r"^#\s*", "", self.cells[0])
        return [first, *self.cells[1:]] if first or not self.cells[0] else self.cells[1:]

    @property
    def filled(self) -> int:
        """The first column's name is often left empty."""
        return sum(map(bool, self.cells[1:]))


def find_header(rows: list[Row], width: int, clues: Clues) -> tuple[Row, bool]:
    """The table's first row, and whether it is a header.

    The header is the row with most of the expected names, or else the fullest row above the data. Whatever
    lies above it is a title. A later row that could be data is a header only on the evidence of two names.
    """
    known = clues.known([cell for row in rows for cell in row.cells[:WIDEST]])

    def keys(row: Row) -> list[str]:
        return [row.cells[place] if place < len(row.cells) else "" for place in clues.places]

    def has_ids(row: Row) -> bool:
        if row.is_comment or not (row.cells[0] or keys(row)[0]):
            return row.cells[0] in known
        if len(row.cells) != width:
            return known.issuperset(filter(None, keys(row)))
        words = [cell for cell in row.cells[:WIDEST] if cell in known and not cell.isdecimal()]
        are_numbered = all(re.search(r"^[\d.+-]+$|\d{3}", key) for key in keys(row))
        return are_numbered or len(words) > 1 or not known.isdisjoint(keys(row))

    def evidence(row: Row) -> int:
        could_be_data = row is not rows[0] and has_ids(row)
        names = row.names[:WIDEST] + row.names[-WIDEST:] if could_be_data else row.names
        return clues.count(names) - could_be_data if len(row.names) >= width - 1 else 0

    data = next(
        (n for n, row in enumerate(rows) if len(row.cells) == width and known.issuperset(keys(row))),
        len(rows),
    )
    if evidence(named := max(rows[: data + 1], key=lambda row: (evidence(row), row.filled))) > 0:
        return named, True
    above: list[Row] = []
    for row in rows:
        fits = not row.is_comment and len(row.cells) in (width, width - 1)
        has_fraction = any(re.fullmatch(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?", cell) for cell in row.cells)
        if has_ids(row) or (fits and (has_fraction or width == 1)):
            break
        above += [row] * (fits and row.filled > 0)
    return (max(above, key=lambda row: row.filled), True) if above else (row, False)
