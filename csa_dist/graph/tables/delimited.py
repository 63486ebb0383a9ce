"""Delimited text as people save it: find the separator and the first row, then stream cells as text."""

import csv
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from csa_dist.errors import InputError
from csa_dist.graph.tables.names import UNNAMED
from csa_dist.quoting import quoted

SEPARATORS = "\t;|,"
"""In order of preference: a comma in every row may be a decimal mark, and a semicolon is not."""
SPACES = " "
HEAD_BYTES = 4 << 20
HEAD_LINES = 200
BLOCK_BYTES = 16 << 20
MAX_LINES_IN_CELL = 10_000

Opener = Callable[[], AbstractContextManager[pa.NativeFile]]


@dataclass(frozen=True)
class Row:
    cells: list[str]
    start: int
    """Its first byte in the file."""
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
        return sum(map(bool, self.cells))


HeaderFinder = Callable[[list[Row], int], tuple[Row, bool]]
"""From the first rows and their usual width: the table's first row, and whether it is a header."""


@dataclass(frozen=True)
class DelimitedFile:
    name: str
    opener: Opener
    separator: str
    columns: list[str]
    has_header: bool
    start: int
    margin: int
    """Empty columns to the left of the table."""

    @property
    def names(self) -> list[str]:
        return [f"{UNNAMED} -{n}" for n in range(self.margin)] + self.columns

    @classmethod
    def inspect(cls, name: str, opener: Opener, find_header: HeaderFinder) -> "DelimitedFile | None":
        """Work out the layout from the file's beginning. None if it holds no rows."""
        with opener() as stream:
            head = stream.read(HEAD_BYTES)
        lines = head.splitlines(keepends=True)
        if len(head) == HEAD_BYTES and not (lines := lines[:-1]):
            raise _row_too_long(name)
        if b"\0" in head:  # as in UTF-16, whose ASCII letters would otherwise pass for UTF-8
            raise UnicodeError
        separator, rows, width = _choose_separator(lines[:HEAD_LINES])
        if not rows:
            return None
        margin = min(next(n for n, cell in enumerate(row.cells) if cell) for row in rows)
        rows, width = [replace(row, cells=row.cells[margin:]) for row in rows], width - margin
        first, has_header = find_header(rows, width)
        if not has_header:
            return cls(
                name, opener, separator, [str(n + 1) for n in range(width)], False, first.start, margin
            )
        names = first.names
        body = [row for row in rows if row.start > first.start and not row.is_comment]
        # A separator at the end of the header alone, or of every other row, adds only empty cells.
        if not any(names[width:]) and not any(any(row.cells[len(names) :]) for row in body):
            names = (names + [""] * width)[:width]
        columns = [" ".join(text.split()) or f"{UNNAMED} {n + 1}" for n, text in enumerate(names)]
        return cls(name, opener, separator, columns, True, first.end, margin)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Trimmed text, without empty rows or repeats of the header."""
        for block in self._blocks():
            table = (
                self._split_on_spaces(block) if self.separator == SPACES else self._parse(block, self.names)
            )
            if not len(table):
                continue
            self._refuse_open_quote(table.columns[-1][-1].as_py())
            table = pa.table([pc.utf8_trim_whitespace(column) for column in table.columns], self.names)
            table = _without_rows_equal_to(table, [""] * len(self.names)).select(self.columns)
            if self.has_header:
                table = _without_rows_equal_to(table, self.columns)
            yield table.select(columns)

    def _blocks(self) -> Iterator[bytes]:
        """Whole rows. Arrow's streaming reader would hold our Python file in a thread, and abort at exit."""
        with self.opener() as stream:
            stream.read(self.start)
            block = stream.read(BLOCK_BYTES)
            while more := stream.read(BLOCK_BYTES):
                if not (cut := _end_of_last_row(block)):
                    raise _row_too_long(self.name)
                yield block[:cut]
                block = block[cut:] + more
            if block:
                yield block

    def _parse(self, block: bytes, names: list[str]) -> pa.Table:
        misfits: list[str] = []

        def judge(row: arrow_csv.InvalidRow) -> str:
            if self._is_filler(row.text):
                return "skip"
            misfits.append(row.text)
            return "error"

        block.decode()  # a wrong encoding is reported as that, and not as a wrong row
        copy = pa.BufferOutputStream()  # for the same reason as in _blocks, Arrow gets memory of its own
        copy.write(block + b"\n")
        whole_lines = self.separator == SPACES
        try:
            return arrow_csv.read_csv(
                copy.getvalue(),
                arrow_csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter="\x1f" if whole_lines else self.separator,
                    quote_char=False if whole_lines else '"',
                    newlines_in_values=not whole_lines,
                    invalid_row_handler=judge,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            if misfits:
                raise self._misfit(misfits[0]) from error
            raise

    def _split_on_spaces(self, block: bytes) -> pa.Table:
        """Arrow's parser takes one character as a separator, and aligned columns have runs of them."""
        lines = pc.ascii_trim_whitespace(self._parse(block, ["line"])["line"])
        cells = pc.ascii_split_whitespace(lines)
        fits = pc.equal(pc.list_value_length(cells), len(self.names))
        for line in pc.unique(lines.filter(pc.invert(fits))):
            if not self._is_filler(line.as_py()):
                raise self._misfit(line.as_py())
        cells = cells.filter(pc.and_not(fits, pc.starts_with(lines, "# ")))
        return pa.table(
            [pc.ascii_trim(pc.list_element(cells, n), '"') for n in range(len(self.names))], self.names
        )

    def _refuse_open_quote(self, last_cell: str) -> None:
        """A quotation mark that is never closed makes one cell of all later rows."""
        later = [line for line in last_cell.splitlines()[1:] if line.strip()]
        if later and all(line.count(self.separator) == len(self.names) - 1 for line in later):
            raise InputError(f"{self.name} has a quotation mark that is never closed: {quoted([last_cell])}.")

    def _is_filler(self, line: str) -> bool:
        text = line.strip(f" \t\x1a{self.separator}")
        return not text or text.startswith("# ") or (text.startswith("#") and self.separator not in text)

    def _misfit(self, line: str) -> InputError:
        return InputError(
            f"{self.name} has {len(self.names)} column(s) separated by {self.separator!r}, but this row "
            f"has another number of cells: {quoted([line])}.\n"
            "Complete or remove the row, or put quotation marks around a cell that holds the separator."
        )


def _choose_separator(lines: list[bytes]) -> tuple[str, list[Row], int]:
    """The separator that gives the most rows one width. Spaces also occur in text, so they come last."""
    readings = {separator: _rows(lines, separator) for separator in SEPARATORS + SPACES}
    fits = {separator: _usual_width(rows) for separator, rows in readings.items()}
    best = max(SEPARATORS, key=lambda separator: fits[separator][1])
    if fits[SPACES][1] > max(fits[best][1], 0.5) and (best == "\t" or fits[best][1] < 0.5):
        best = SPACES
    return best, readings[best], fits[best][0]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest width above 1, and the share of rows that have it."""
    rows = [row for row in rows if not row.is_comment] or rows
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return width, count / max(len(rows), 1)


def _rows(lines: list[bytes], separator: str) -> list[Row]:
    rows, position = [], 0
    if lines and lines[0].startswith(BOM_UTF8):
        lines, position = [lines[0].removeprefix(BOM_UTF8), *lines[1:]], len(BOM_UTF8)

    def texts() -> Iterator[str]:
        nonlocal position
        for line in lines:
            position += len(line)
            yield line.decode()

    csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))
    if separator == SPACES:
        records: Iterator[list[str]] = ([cell.strip('"') for cell in text.split()] for text in texts())
    else:
        records = csv.reader(texts(), delimiter=separator)
    start = position
    for record in records:
        cells = [cell.strip() for cell in record]
        if any(cells) and not re.fullmatch("sep=.?", separator.join(cells)):  # Excel's hint is no row
            rows.append(Row(cells, start, position))
        start = position
    return rows


def _without_rows_equal_to(table: pa.Table, cells: list[str]) -> pa.Table:
    tests = (pc.equal(column, cell) for column, cell in zip(table.columns, cells, strict=True))
    first = next(tests)
    return table.filter(pc.invert(reduce(pc.and_, tests, first))) if pc.any(first).as_py() else table


def _end_of_last_row(block: bytes) -> int:
    """Just past the last line break outside quotation marks, or the last of all if a stray one hides that."""
    line_break = b"\n" if b"\n" in block else b"\r"
    end = last = block.rfind(line_break) + 1
    quotes = block.count(b'"', 0, end)
    for _ in range(MAX_LINES_IN_CELL):
        if quotes % 2 == 0:
            return end or last
        earlier = block.rfind(line_break, 0, end - 1) + 1
        quotes, end = quotes - block.count(b'"', earlier, end), earlier
    return last


def _row_too_long(name: str) -> InputError:
    return InputError(f"{name} has a row of over {HEAD_BYTES >> 20} MiB, which is the limit.")
