"""Tables streamed to Parquet or delimited text, at any fsspec URL. A file appears whole or not at all."""

import csv
import io
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from csa_dist.errors import InputError
from csa_dist.storage import Folder, Location

SEPARATORS = {".parquet": None, ".pq": None, ".csv": ",", ".tsv": "\t"}
FORMULA = r"^['\s]*[=+@-]"
"""What a spreadsheet would run. Texts that only look escaped are escaped too, so that it can be undone."""
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

Piece: TypeAlias = pa.Table | pa.Buffer
"""Some rows as a worker hands them to the one that writes: text is formatted where it was computed."""


@dataclass(frozen=True)
class TableFile:
    location: str
    separator: str | None  # None for Parquet
    exact_text: bool = False
    label_separator: str = ";"

    @classmethod
    def at(cls, location: Location, exact_text: bool, label_separator: str) -> "TableFile":
        file = Folder.at(location)
        ending = posixpath.splitext(file.path)[1].lower()
        if ending not in SEPARATORS:
            raise InputError(f"The format is chosen by the ending: end {location} in .parquet, .csv or .tsv.")
        return cls(str(file), SEPARATORS[ending], exact_text, label_separator)

    def check_replaceable(self, first_columns: Sequence[str], overwrite: bool) -> None:
        """An earlier table of the same kind is replaced without asking. Nothing else of the user's is."""
        file = Folder.at(self.location)
        if file.fs.isdir(file.path):
            raise InputError(f"{file} is a folder. Name a file.")
        if overwrite or not file.fs.exists(file.path) or not file.fs.size(file.path):
            return
        if self._columns(file)[: len(first_columns)] != list(first_columns):
            raise InputError(
                f"{file} exists, and predict did not write it. Use another name, or --overwrite."
            )

    def piece(self, table: pa.Table, is_first: bool) -> Piece:
        if self.separator is None:
            return table
        table, text = self._flattened(table), pa.BufferOutputStream()
        if is_first:  # Arrow would put every name in quotation marks
            header = io.StringIO()
            csv.writer(header, delimiter=self.separator).writerow(table.column_names)
            text.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        options = arrow_csv.WriteOptions(include_header=False, delimiter=self.separator)
        arrow_csv.write_csv(table, text, options)
        return text.getvalue()

    @contextmanager
    def writing(self) -> Iterator[Callable[[Piece], object]]:
        with Folder.at(self.location).streaming() as stream:
            if self.separator:
                yield stream.write
                return
            writers: list[pq.ParquetWriter] = []

            def write(table: pa.Table) -> None:
                if not writers:
                    labels = [
                        name
                        for name in ("prediction", "split", "target", "type")
                        if name in table.schema.names
                    ]
                    writers.append(pq.ParquetWriter(stream, table.schema, use_dictionary=labels))
                writers[0].write_table(table)

            try:
                yield write
            finally:
                for writer in writers:
                    writer.close()

    def _columns(self, file: Folder) -> list[str]:
        with file.fs.open(file.path, "rb") as stream:
            if self.separator:
                return stream.read(256).decode(errors="replace").splitlines()[0].split(self.separator)
            try:
                return list(pq.read_schema(stream).names)
            except pa.ArrowInvalid:
                return []

    def _flattened(self, table: pa.Table) -> pa.Table:
        """Text has no lists: an embedding becomes columns, and a node's labels one cell."""
        columns: dict[str, pa.Array] = {}
        for name, chunks in zip(table.column_names, table.columns, strict=True):
            column = chunks.combine_chunks()
            if pa.types.is_fixed_size_list(column.type):
                places = np.asarray(column.flatten()).reshape(len(column), -1).T.copy()
                columns |= {f"{name}_{place}": values for place, values in zip(count(1), places)}
                continue
            if pa.types.is_list(column.type):
                column = pc.binary_join(column.cast(pa.list_(pa.string())), self.label_separator)
            columns[name] = column if self.exact_text else escaped(column)
        return pa.table(columns)


def looks_like_formula(texts: pa.Array) -> pa.BooleanArray:
    if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
        return pa.repeat(False, len(texts))
    suspect = pc.match_substring_regex(texts, FORMULA)
    return pc.and_not(suspect, pc.match_substring_regex(texts, NUMBER)) if suspect.true_count else suspect


def escaped(column: pa.Array) -> pa.Array:
    """With an apostrophe before each text that a spreadsheet would take for a formula."""
    risky = looks_like_formula(column)
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column) if risky.true_count else column
