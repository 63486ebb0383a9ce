"""From a table's columns to a matrix of features."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import CHUNK
from csa_dist.graph.tables import cells, lists
from csa_dist.graph.tables.cells import Style
from csa_dist.graph.tables.drift import Profile, sample_rows
from csa_dist.graph.tables.encoders import Category, Embedding, Encoder, Number
from csa_dist.graph.tables.names import is_unnamed, natural_order
from csa_dist.quoting import quoted

FEW_CATEGORIES = 20
THREADS = min(pa.cpu_count(), 8)
CONSTANT = "one value for all nodes"


@dataclass(frozen=True)
class Encoded:
    encoder: Encoder
    features: np.ndarray
    imputed: int
    sample: np.ndarray
    """The cells of `sample_rows`, as a profile takes them."""

    @classmethod
    def of(cls, encoder: Encoder, values: Any, rows: int) -> "Encoded":
        out = _allocate(rows, encoder.width)
        return cls(encoder, out, encoder.encode(values, out), encoder.measure(values, sample_rows(rows)))

    @property
    def words(self) -> list[str] | None:
        return self.encoder.values if isinstance(self.encoder, Category) else None


def fit_columns(
    table: pa.Table, categorical: Sequence[str], styles: Mapping[str, Style], notes: list[str]
) -> list[Encoded]:
    """Choose an encoder for each column that can be used, and encode it."""

    def fit(name: str) -> Encoded | str:
        if is_unnamed(name):
            return "no name"
        if isinstance(fitted := _fit(name, cells.plain(table[name]), name in categorical, styles[name]), str):
            return fitted
        column = Encoded.of(*fitted, len(table))
        column.encoder.profile = Profile.of(
            column.sample, len(table), column.words, bool(fitted[0].style.is_date)
        )
        return column

    names = sorted(table.column_names, key=natural_order)  # so that moving a column changes nothing
    with ThreadPoolExecutor(THREADS) as pool:
        results = dict(zip(names, pool.map(fit, names), strict=True))
    for reason in dict.fromkeys(result for result in results.values() if isinstance(result, str)):
        names = [name for name, result in results.items() if result is reason]
        notes.append(f"Left out {len(names)} column(s) with {reason}: {quoted(names, 10)}.")
    return [result for result in results.values() if not isinstance(result, str)]


def apply_columns(table: pa.Table, encoders: Sequence[Encoder], styles: Sequence[Style]) -> list[Encoded]:
    """Encode each column of `table` with the encoder and the style at the same place."""

    def apply(encoder: Encoder, column: pa.ChunkedArray, style: Style) -> Encoded:
        if (values := _values_for(encoder, cells.plain(column), style)) is None:
            raise InputError(
                f"Column {encoder.column!r} is of another kind than in training ({encoder.describe()})."
            )
        return Encoded.of(encoder, values, len(column))

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(apply, encoders, table.columns, styles))


def join_features(columns: list[Encoded], notes: list[str]) -> np.ndarray | None:
    """None if there are no columns."""
    for is_category, action in (
        (False, "Imputed {:,} empty or infinite"),
        (True, "Zeroed {:,} empty or unlisted"),
    ):
        if counts := {
            c.encoder.column: c.imputed for c in columns if c.imputed and bool(c.words) == is_category
        }:
            notes.append(f"{action.format(sum(counts.values()))} cell(s) in {quoted(counts, 10)}.")
    parts = [column.features for column in columns]
    if len(parts) < 2:
        return parts[0] if parts else None
    joined = _allocate(len(parts[0]), sum(part.shape[1] for part in parts))
    step = max(CHUNK // 4 // joined.shape[1], 256)  # rows that stay in the cache while each column is written
    for start in range(0, len(joined), step):
        np.concatenate([part[start : start + step] for part in parts], 1, out=joined[start : start + step])
    return joined


def _fit(name: str, column: pa.Array, categorical: bool, style: Style) -> tuple[Encoder, Any] | str:
    """An encoder and the values that it takes, or why the column is left out."""
    if not categorical and (read := cells.to_numbers(column, name, style)):
        return (number, read[0]) if (number := Number.fit(name, *read)) else CONSTANT
    if not categorical and (vectors := lists.to_vectors(column, name)) is not None:
        return (Embedding.fit(name, vectors), vectors) if vectors.size else CONSTANT
    if (listed := lists.to_lists(column)) is None and not cells.is_readable(column.type):
        return "a type that cannot be a feature"
    words, rows = lists.items(column if listed is None else listed)
    if not categorical and (listed is None or cells.contains(words, ".")):
        cells.refuse_stray_text(words, name)
    category = Category.fit(name, words := cells.folded(words))
    category.style, filled = Style(is_list=listed is not None), len(words) - words.null_count
    if not category.distinct or (listed is None and category.distinct == 1 and not words.null_count):
        return CONSTANT
    is_free = listed is None and not categorical
    if is_free and category.distinct > max(filled / 2, min(FEW_CATEGORIES, filled - 1), 2):
        return "near-unique text"
    return category, (words, rows)


def _values_for(encoder: Encoder, column: pa.Array, style: Style) -> Any:
    """None if the column is of another kind."""
    name = encoder.column
    if isinstance(encoder, Number):
        if (read := cells.to_numbers(column, name, style)) is None:
            return cells.refuse_stray_text(column, name, always=True)
        return (
            read[0] if encoder.style.is_date in (None, read[1].is_date) or np.isnan(read[0]).all() else None
        )
    if isinstance(encoder, Embedding):
        return lists.to_vectors(column, name, encoder.width)
    listed = None if encoder.style.is_list is False else lists.to_lists(column)
    words, rows = lists.items(column if listed is None else listed, name)
    return cells.folded(words), rows


def _allocate(rows: int, width: int) -> np.ndarray:
    if 4 * rows * width > psutil.virtual_memory().available:
        raise InputError(
            f"{width:,} features for {rows:,} nodes need {4 * rows * width / 2**30:.1f} GiB, which is more "
            "memory than is free. Leave out columns with --drop."
        )
    return np.zeros((rows, width), np.float32)
