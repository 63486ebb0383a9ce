"""From the node table's columns to a matrix of features."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import CHUNK
from csa_dist.graph.tables import cells
from csa_dist.graph.tables.encoders import Category, Embedding, Encoder, Number
from csa_dist.graph.tables.names import is_unnamed, natural_order
from csa_dist.quoting import quoted

FEW_CATEGORIES = 20
THREADS = min(pa.cpu_count(), 8)

Block = tuple[Encoder, np.ndarray, int]
"""A column's encoder, its features, and the number of cells that were imputed."""


def fit_features(
    table: pa.Table, categorical: Sequence[str], decimal: str | None, notes: list[str]
) -> tuple[list[Encoder], np.ndarray | None]:
    """Choose an encoder for each column that can be used, and encode it. No features is None."""

    def fit(name: str) -> Block | str:
        if is_unnamed(name):
            return "no name"
        fitted = _fit(name, cells.plain(table[name]), name in categorical, decimal)
        return fitted if isinstance(fitted, str) else _encode(*fitted, len(table))

    columns = sorted(table.column_names, key=natural_order)  # so that moving a column changes nothing
    with ThreadPoolExecutor(THREADS) as pool:
        results = dict(zip(columns, pool.map(fit, columns), strict=True))
    for reason in dict.fromkeys(result for result in results.values() if isinstance(result, str)):
        names = [name for name, result in results.items() if result == reason]
        notes.append(f"Left out {len(names)} column(s) with {reason}: {quoted(names, 10)}.")
    blocks = [result for result in results.values() if not isinstance(result, str)]
    return [encoder for encoder, _, _ in blocks], _joined(blocks, notes)


def apply_features(
    table: pa.Table, encoders: Sequence[Encoder], decimal: str | None, notes: list[str]
) -> np.ndarray | None:
    """Encode each column of `table` with the encoder at the same place."""

    def apply(encoder: Encoder, column: pa.ChunkedArray) -> Block:
        return _encode(encoder, _values_for(encoder, cells.plain(column), decimal), len(column))

    with ThreadPoolExecutor(THREADS) as pool:
        return _joined(list(pool.map(apply, encoders, table.columns)), notes)


def _fit(name: str, column: pa.Array, categorical: bool, decimal: str | None) -> tuple[Encoder, Any] | str:
    """An encoder and the values that it takes, or why the column is left out."""
    lists = cells.to_lists(column)
    if not cells.is_readable(column.type if lists is None else lists.type.value_type):
        return "a type that cannot be a feature"
    if not categorical:
        if lists is None and (numbers := cells.to_numbers(column, name, decimal)) is not None:
            number = Number.fit(name, numbers)
            return (number, numbers) if number else "one value for all nodes"
        if lists is not None and (vectors := _vectors(lists, name)) is not None:
            return (Embedding.fit(name, vectors), vectors) if vectors.size else "one value for all nodes"
        if lists is None:
            cells.refuse_stray_text(column, name)
    words = _words(column)
    category = Category.fit(name, words)
    filled = len(words) - words.null_count
    if not category.distinct or (lists is None and category.distinct == 1 and not words.null_count):
        return "one value for all nodes"
    if (
        lists is None
        and not categorical
        and category.distinct > max(filled / 2, min(FEW_CATEGORIES, filled - 1), 2)
    ):
        return "near-unique text"
    return category, words


def _values_for(encoder: Encoder, column: pa.Array, decimal: str | None) -> Any:
    name, lists = encoder.column, cells.to_lists(column)
    if cells.is_readable(column.type if lists is None else lists.type.value_type):
        if isinstance(encoder, Category):
            return _words(column)
        if isinstance(encoder, Number) and lists is None:
            numbers = cells.to_numbers(column, name, decimal)
            if numbers is None:
                cells.refuse_stray_text(column, name, always=True)
            return numbers
        if isinstance(encoder, Embedding):
            if lists is None and cells.as_text(column).null_count == len(column):
                return np.full((len(column), encoder.width), np.nan, np.float32)
            if lists is not None and (vectors := _vectors(lists, name, encoder.width)) is not None:
                return vectors
    raise InputError(f"Column {name!r} is of another kind than in the training graph ({encoder.describe()}).")


def _words(column: pa.Array) -> pa.Array:
    """Folded text or lists of it. 3.0 is 3, since pandas writes it so in a column with gaps."""
    lists = cells.to_lists(column)
    text = cells.folded(cells.as_text(column if lists is None else lists.flatten()))
    if cells.all_match(text, r"^-?\d+(\.0)?$"):
        text = pc.replace_substring(text, ".0", "")
    if lists is None:
        return text
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(_lengths(lists))), text)


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _vectors(lists: pa.Array, name: str, width: int | None = None) -> np.ndarray | None:
    """Lists of numbers as a matrix, with NaN for an empty list. None if they are lists of words."""
    flat, lengths = lists.flatten(), _lengths(lists)
    if cells.is_text(flat.type):
        if pc.any(pc.equal(flat, "...")).as_py():
            raise InputError(f"The lists in column {name!r} were cut short with '...'. Save them as Parquet.")
        written = np.asarray(pc.not_equal(flat, "").fill_null(True))  # "[]" splits into one empty word
        lengths = np.bincount(np.repeat(np.arange(len(lists)), lengths)[written], minlength=len(lists))
        flat = cells.without_missing(flat.filter(written))
    values = None
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        values = np.asarray(flat.cast(pa.float32(), safe=False))
    if values is None:
        return None
    width = width or int(lengths[np.argmax(lengths > 0)])
    if len(wrong := np.flatnonzero((lengths != width) & (lengths > 0))):
        raise InputError(
            f"The lists in column {name!r} must all have {width} numbers, but data row {wrong[0] + 1:,} has "
            f"{lengths[wrong[0]]}. If they are tags, use --categorical {name!r}."
        )
    if lengths.all():
        return values.reshape(len(lists), width)
    matrix = np.full((len(lists), width), np.nan, np.float32)
    matrix[lengths > 0] = values.reshape(np.count_nonzero(lengths), width)
    return matrix


def _encode(encoder: Encoder, values: Any, rows: int) -> Block:
    out = _allocate(rows, encoder.width)
    return encoder, out, encoder.encode(values, out)


def _allocate(rows: int, width: int) -> np.ndarray:
    if 4 * rows * width > psutil.virtual_memory().available:
        raise InputError(
            f"{width:,} features for {rows:,} nodes need {4 * rows * width / 2**30:.1f} GiB, which is more "
            "memory than is free. Leave out columns with --drop."
        )
    return np.zeros((rows, width), np.float32)


def _joined(blocks: list[Block], notes: list[str]) -> np.ndarray | None:
    for is_category, action in (
        (False, "Imputed {:,} empty or infinite"),
        (True, "Zeroed {:,} empty or unlisted"),
    ):
        counts = {e.column: n for e, _, n in blocks if n and isinstance(e, Category) == is_category}
        if counts:
            notes.append(f"{action.format(sum(counts.values()))} cell(s) in {quoted(counts, 10)}.")
    parts = [features for _, features, _ in blocks]
    if len(parts) < 2:
        return parts[0] if parts else None
    joined = _allocate(len(parts[0]), sum(part.shape[1] for part in parts))
    step = max(CHUNK // 4 // joined.shape[1], 256)  # rows that stay in the cache while each column is written
    for start in range(0, len(joined), step):
        np.concatenate(
            [part[start : start + step] for part in parts], axis=1, out=joined[start : start + step]
        )
    return joined
