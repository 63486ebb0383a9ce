"""Parquet files, with the index that pandas stores in them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from csa_dist.graph.tables.cells import is_text
from csa_dist.graph.tables.names import is_unnamed

BATCH_ROWS = 1 << 18


def column_names(fs: AbstractFileSystem, path: str) -> list[str]:
    """An index with a name or of text comes first, as it would in a CSV file, although it is stored last."""
    with _opened(fs, path) as file:
        schema = file.schema_arrow
    stored = [name for name in _indexes(schema) if name in schema.names]
    first = [name for name in stored if not is_unnamed(name) or is_text(schema.field(name).type)]
    return [*_ranges(schema), *first, *(name for name in schema.names if name not in first)]


def batches(fs: AbstractFileSystem, path: str, columns: Sequence[str]) -> Iterator[pa.Table]:
    with _opened(fs, path) as file:
        ranges, row = _ranges(file.schema_arrow), 0
        stored = [name for name in columns if name not in ranges]
        # Arrow's threads can abort the process at exit if they hold a Python file.
        for batch in file.iter_batches(
            BATCH_ROWS, columns=stored, use_threads=isinstance(fs, LocalFileSystem)
        ):
            table, rows = pa.Table.from_batches([batch]), np.arange(row, row + len(batch))
            for name, index in ranges.items():
                table = table.append_column(name, pa.array(index["start"] + index["step"] * rows))
            row += len(batch)
            yield table.select(columns)


@contextmanager
def _opened(fs: AbstractFileSystem, path: str) -> Iterator[pq.ParquetFile]:
    with pa.OSFile(path) if isinstance(fs, LocalFileSystem) else fs.open(path, "rb") as file:
        yield pq.ParquetFile(file, pre_buffer=False)


def _indexes(schema: pa.Schema) -> list[Any]:
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _ranges(schema: pa.Schema) -> dict[str, dict[str, int]]:
    """Named indexes of evenly spaced numbers, of which pandas stores only the start and step."""
    ranges = (index for index in _indexes(schema) if isinstance(index, dict))
    return {str(index["name"]): index for index in ranges if index["name"] not in (None, *schema.names)}
