"""A table, wherever it lies, as one or more sheets that stream Arrow tables."""

import codecs
import lzma
import posixpath
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem

from csa_dist.errors import InputError
from csa_dist.graph.tables import parquet
from csa_dist.graph.tables.delimited import DelimitedFile, HeaderFinder
from csa_dist.graph.tables.parquet import BATCH_ROWS
from csa_dist.quoting import quoted
from csa_dist.storage import Folder

ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".xlsm",
    ".ods",
    ".json",
    ".jsonl",
    ".pkl",
    ".pickle",
    ".pt",
    ".npy",
    ".npz",
)


@dataclass(frozen=True)
class Sheet:
    """One file of a table, or a table in memory."""

    name: str
    columns: list[str]
    read: Callable[[Sequence[str]], Iterator[pa.Table]]
    separator: str | None = None
    has_header: bool = True

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        with _reading(self.name):
            yield from self.read(columns)


def open_table(source: Any, role: str, find_header: HeaderFinder, encoding: str) -> list[Sheet]:
    """The sheets of a file, a folder or pattern of parts, an Arrow table or a data frame."""
    if isinstance(source, str | PathLike):
        try:
            encoding = codecs.lookup(encoding).name
        except LookupError:
            raise InputError(
                f"There is no text encoding {encoding!r}. Try utf-8, utf-16 or cp1252."
            ) from None
        sheets = list(_open_files(fspath(source), find_header, encoding))
    else:
        sheets = [_in_memory(source, f"The {role} table")]
    if not sheets:
        raise InputError(f"{source} is empty.")
    for sheet in sheets:
        if repeated := [name for name, count in Counter(sheet.columns).items() if count > 1]:
            raise InputError(f"{sheet.name} has two columns named {quoted(repeated)}. Rename or remove one.")
    return sheets


def read_whole(sheets: list[Sheet]) -> pa.Table:
    """All rows of all sheets, which must have the same columns."""
    columns = sheets[0].columns
    for sheet in sheets[1:]:
        if different := sorted(set(columns) ^ set(sheet.columns)):
            raise InputError(f"{sheets[0].name} and {sheet.name} differ in the columns {quoted(different)}.")
    tables = [table for sheet in sheets for table in sheet.batches(columns) if len(table)]
    if not tables:
        raise InputError(f"{sheets[0].name} has a header but no rows.")
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The parts beside {sheets[0].name} disagree on a column's type: {error}") from error


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{name} is not text in the expected encoding (UTF-8 by default). Save it as UTF-8, or name its "
            "encoding: --encoding utf-16 for Excel's Unicode Text and PowerShell, "
            "cp1252 for Excel's plain CSV."
        ) from error
    except (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {name}, which may be truncated or damaged: {error!s:.300}") from error


def _in_memory(source: Any, name: str) -> Sheet:
    try:
        if hasattr(source, "reset_index"):
            # An index is data if it has a name or holds text; otherwise it only numbers the rows.
            is_data = any(source.index.names) or source.index.dtype.kind == "O"
            frame = source.reset_index(drop=not is_data or source.index.name in source.columns)
            table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        else:
            table = pa.table(source)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a path, an Arrow table or a data frame that Arrow takes: {error}"
        ) from error

    def read(columns: Sequence[str]) -> Iterator[pa.Table]:
        return (table.select(columns).slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))

    return Sheet(name, table.column_names, read)


def _open_files(location: str, find_header: HeaderFinder, encoding: str) -> Iterator[Sheet]:
    place = Folder.at(location)
    for path in _list_files(place, location):
        name = location if path == place.path else str(Folder(place.fs, path))
        with _reading(name):
            sheet = _open_file(place.fs, path, name, find_header, encoding)
        if sheet is not None:
            folders = path.removeprefix(place.path).split("/")[:-1] if path.startswith(place.path) else []
            yield _with_partition_columns(sheet, folders)


def _list_files(place: Folder, location: str) -> list[str]:
    if place.is_local and (Path(place.path).is_fifo() or Path(place.path).is_char_device()):
        raise InputError(f"{location} is a pipe, and a table is read more than once. Save it as a file.")
    try:
        if place.fs.isfile(place.path):
            return [place.path]
        paths = place.fs.find(place.path) or place.fs.glob(place.path)
    except Exception as error:  # each file system has errors of its own, such as for missing credentials
        raise InputError(f"Cannot read {location}: {error}") from error
    if any("/_delta_log/" in path for path in paths):
        raise InputError(
            f"{location} is a Delta table, whose folder keeps deleted rows. Export it as Parquet."
        )
    root = posixpath.commonpath([place.path, *paths]) if paths else ""
    # Spark and Hive leave markers and checksums, such as _SUCCESS, beside the parts.
    parts = [
        path for path in paths if not any(s[:1] in (".", "_") for s in path.removeprefix(root).split("/"))
    ]
    if not parts:
        raise InputError(f"{location} does not exist, or holds no table.")
    return sorted(parts)


def _open_file(
    fs: AbstractFileSystem, path: str, name: str, find_header: HeaderFinder, encoding: str
) -> Sheet | None:
    suffix = posixpath.splitext(path)[1].lower()
    if suffix in OTHER_FORMATS:
        raise InputError(f"{name} is a {suffix} file. Save it as CSV, TSV or Parquet.")
    with fs.open(path, "rb") as file:
        if suffix in (".parquet", ".pq") or file.read(5) == b"PAR1\x15":
            return Sheet(name, parquet.column_names(fs, path), partial(parquet.batches, fs, path))
    text = DelimitedFile.inspect(name, partial(_open_text, fs, path, suffix, encoding), find_header)
    return Sheet(name, text.columns, text.batches, text.separator, text.has_header) if text else None


@contextmanager
def _open_text(fs: AbstractFileSystem, path: str, suffix: str, encoding: str) -> Iterator[pa.NativeFile]:
    """The text of a file, decompressed, as UTF-8."""
    with ExitStack() as stack:
        file = stack.enter_context(fs.open(path, "rb"))
        if suffix == ".xz":
            file = stack.enter_context(lzma.open(file))
        elif suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file))
            members = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
            if len(members) != 1:
                raise InputError(f"{path} holds {len(members)} files. Unpack it, and name the table's.")
            file = stack.enter_context(archive.open(members[0]))
        stream = pa.PythonFile(file, mode="r")
        if suffix in ARROW_CODECS:
            stream = pa.CompressedInputStream(stream, ARROW_CODECS[suffix])
        yield pa.transcoding_input_stream(stream, encoding, "utf-8")


def _with_partition_columns(sheet: Sheet, folders: list[str]) -> Sheet:
    """A folder named `key=value`, as Spark and Hive write them, gives its files a column."""
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    values = {key: unquote(value) for key, value in pairs if key not in sheet.columns}

    def read(columns: Sequence[str]) -> Iterator[pa.Table]:
        for table in sheet.read([name for name in columns if name not in values]):
            for key, value in values.items():
                text = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
                table = table.append_column(key, pa.repeat(text, len(table)))
            yield table.select(columns)

    return replace(sheet, columns=[*sheet.columns, *values], read=read) if values else sheet
