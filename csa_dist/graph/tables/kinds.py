"""What kind of thing a column holds, for nodes and edges alike, and its cells as that kind."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.graph.tables import cells, lists
from csa_dist.graph.tables.cells import Style
from csa_dist.graph.tables.encoders import MAX_CATEGORIES
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.text import is_prose

FEW_CATEGORIES = 20
NEAR_UNIQUE = "near-unique text"

Kind = Literal["number", "embedding", "category", "text"]


class Parsed(NamedTuple):
    kind: Kind
    style: Style
    values: Any
    """In the order of `Kind`: floats, a matrix, words with their rows, or text."""


def told_kind(name: str, options: TableOptions) -> Kind | None:
    return "category" if name in options.categorical else "text" if name in options.text else None


def parse(
    name: str, column: pa.Array, told: Kind | None, style: Style, early: np.ndarray | None
) -> Parsed | str:
    """Or why the column is left out. The `early` rows, or else all, decide what it is."""
    if not told and (read := cells.to_numbers(column, name, style)):
        return Parsed("number", read[1], read[0])
    if not told and (vectors := lists.to_vectors(column, name)) is not None:
        return Parsed("embedding", Style(), vectors)
    listed = None if told == "text" else lists.to_lists(column)
    if listed is None and not cells.is_readable(column.type) and told != "text":
        return "a type that cannot be a feature"
    text, rows = lists.items(column if listed is None else listed, name)
    deciding = text if early is None else text.filter(early[rows])
    if not told and (listed is None or cells.contains(text, ".")):
        were_numbers = (
            early is not None and len(deciding.drop_null()) and cells.to_numbers(deciding, name, style)
        )
        cells.refuse_stray_text(text, name, always=bool(were_numbers))
    if told == "text":
        return Parsed("text", Style(), cells.as_text(column, name))
    if listed is None and not told:
        distinct = pc.count_distinct(cells.folded(deciding)).as_py()
        if (distinct > MAX_CATEGORIES or is_near_unique(distinct, deciding)) and is_prose(deciding):
            return Parsed("text", Style(), text)
        if is_near_unique(distinct, deciding):
            return NEAR_UNIQUE
    return Parsed("category", Style(is_list=listed is not None), (cells.folded(text), rows))


def is_near_unique(distinct: int, column: pa.Array) -> bool:
    filled = len(column) - column.null_count
    return distinct > max(filled / 2, min(FEW_CATEGORIES, filled - 1), 2)


def parse_as(kind: Kind, name: str, column: pa.Array, style: Style, width: int) -> Parsed | None:
    """None if the column is of another kind."""
    if kind == "number":
        if (read := cells.to_numbers(column, name, style)) is None:
            cells.refuse_stray_text(column, name, always=True)
        elif style.is_date in (None, read[1].is_date):
            return Parsed(kind, read[1].over(style), read[0])
        return Parsed(kind, style, read[0]) if read and np.isnan(read[0]).all() else None
    if kind == "embedding":
        vectors = lists.to_vectors(column, name, width)
        return None if vectors is None else Parsed(kind, style, vectors)
    if kind == "text":
        return Parsed(kind, style, cells.as_text(column, name))
    return Parsed(kind, style, words_with_rows(column, name, style))


def words_with_rows(column: pa.Array, name: str, style: Style) -> tuple[pa.Array, np.ndarray]:
    listed = None if style.is_list is False else lists.to_lists(column)
    words, rows = lists.items(column if listed is None else listed, name)
    return cells.folded(words), rows
