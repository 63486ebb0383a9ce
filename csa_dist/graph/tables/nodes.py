"""The node table: its header, its id column, and the joining of other tables' ids to it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.graph.tables import cells
from csa_dist.graph.tables.delimited import Row
from csa_dist.graph.tables.names import is_unnamed, match_column, require_column
from csa_dist.graph.tables.sheets import open_table, read_whole
from csa_dist.quoting import quoted


@dataclass(frozen=True)
class NodeIds:
    values: pa.Array
    """Distinct, and either int64 or large_string."""

    @cached_property
    def text(self) -> pa.Array:
        return self.values.cast(pa.large_string())

    def rows_of(self, ids: pa.ChunkedArray) -> np.ndarray:
        """The row of each id, or -1. Each call hashes all nodes, so ask for many ids at once."""
        if ids.type == self.values.type:
            rows = pc.index_in(ids, self.values)
        else:
            rows = pc.index_in(ids.cast(pa.large_string()), self.text)
        return np.asarray(rows.fill_null(-1))

    def hint(self, unknown: list[str]) -> str:
        """Why ids may have failed to join."""
        wanted, known = (
            pc.replace_substring_regex(cells.folded(cells.as_text(text)), r"^0+\B|\.0$", "")
            for text in (pa.array(unknown, pa.large_string()), self.text)
        )
        if len(alike := self.text.filter(pc.is_in(known, wanted))):
            return f"It has {quoted(alike[:3])}, but ids must match in case, spaces, zeros and Unicode form."
        return f"Its ids look like {quoted(self.text[:3])}."


@dataclass(frozen=True)
class NodeTable:
    name: str
    separator: str | None
    id_column: str
    ids: NodeIds
    table: pa.Table
    """Without the id column."""

    def column(self, wanted: str, purpose: str) -> str:
        if match_column(wanted, [self.id_column, *self.table.column_names]) == self.id_column:
            raise _holds_ids(self.id_column, purpose)
        return require_column(wanted, self.table.column_names, self.name, purpose)


def read_nodes(
    source: Any, id_column: str | None, expected: Sequence[str], encoding: str, usual_id: str = "id"
) -> NodeTable:
    """Read a table with a row for each node. `expected` are column names that help to find its header."""
    sheets = open_table(source, "node", partial(_find_header, [*expected, id_column or usual_id]), encoding)
    name, columns = sheets[0].name, sheets[0].columns
    for wanted in expected:
        require_column(wanted, columns, name, "--label")
    id_column = (
        require_column(id_column, columns, name, "--id") if id_column else _default_id(columns, usual_id)
    )
    if any(match_column(wanted, columns) == id_column for wanted in expected):
        raise _holds_ids(id_column, "--label")
    table = read_whole(sheets)
    ids = cells.plain(comparable_ids(table[id_column], f"Column {id_column!r} of {name}"))
    _check_ids(ids, id_column, name)
    if sheets[0].separator:
        ids = _as_integers_if_exact(ids)
    return NodeTable(name, sheets[0].separator, id_column, NodeIds(ids), table.drop_columns(id_column))


def comparable_ids(ids: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    """Ids as int64 or large_string."""
    if pa.types.is_dictionary(ids.type):
        ids = ids.cast(ids.type.value_type)
    try:
        if pa.types.is_floating(ids.type):  # as pandas stores whole numbers in a column with gaps
            exact = 2 ** (np.finfo(ids.type.to_pandas_dtype()).nmant + 1)
            if (pc.max(pc.abs(ids)).as_py() or 0) >= exact:
                raise pa.ArrowInvalid("they are too large to be exact")
            return ids.cast(pa.int64())
        if pa.types.is_integer(ids.type):
            with suppress(pa.ArrowInvalid):
                return ids.cast(pa.int64())
        return ids.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"{where} holds {ids.type} values, which cannot be ids ({error!s:.100}). "
            "Store ids as whole numbers or text, or name another column."
        ) from error


def _holds_ids(column: str, purpose: str) -> InputError:
    return InputError(f"Column {column!r} holds the ids, so it is not for {purpose}. Name another with --id.")


def _find_header(expected: list[str], rows: list[Row], width: int) -> tuple[Row, bool]:
    """Titles and comments may lie above the header, which is the first row to name an expected column."""
    full = [row for row in rows if row.filled >= min(2, width)]
    for wanted in expected:
        for row in full:
            if match_column(wanted, row.names) and len(row.names) >= width - 1:
                return row, True
    return next((row for row in full if len(row.cells) == width and not row.is_comment), rows[0]), True


def _default_id(columns: list[str], usual_id: str) -> str:
    if found := match_column(usual_id, columns) or match_column("id", columns):
        return found
    if len(columns) > 1 and is_unnamed(columns[0]) and re.search(r"(?i)^node$|id$", columns[1]):
        return columns[1]  # the first column is the row numbers that pandas and R write
    return columns[0]


def _check_ids(ids: pa.Array, column: str, table: str) -> None:
    empty = pc.equal(ids, "").fill_null(True) if cells.is_text(ids.type) else ids.is_null()
    if empty.true_count:
        raise InputError(
            f"{empty.true_count:,} row(s) of {table} have no id in column {column!r}, first data row "
            f"{pc.index(empty, True).as_py() + 1:,}. Fill or remove them, or name the id column with --id."
        )
    counts = pc.value_counts(ids)
    if len(counts) < len(ids):
        repeated = counts.field(0).filter(pc.greater(counts.field(1), 1))
        raise InputError(
            f"{len(repeated):,} id(s) are on more than one row of {table}: "
            f"{quoted(repeated[:6].to_pylist())}.\n"
            f"Keep one row for each node or, if {column!r} is not the id column, name that with --id."
        )


def _as_integers_if_exact(ids: pa.Array) -> pa.Array:
    """Text files have no types. Their ids are numbers if that changes the spelling of none."""
    with suppress(pa.ArrowInvalid):
        integers = ids.cast(pa.int64())
        if integers.cast(ids.type).equals(ids):
            return integers
    return ids
