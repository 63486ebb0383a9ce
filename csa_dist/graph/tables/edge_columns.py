"""An edge table's columns, turned into numbers batch by batch, since a log's text may not fit in memory."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from csa_dist.errors import InputError
from csa_dist.graph.edges.listing import MAX_TYPES, EdgeColumn
from csa_dist.graph.row_space import PERIODS
from csa_dist.graph.tables import cells, lists
from csa_dist.graph.tables.cells import Style
from csa_dist.graph.tables.drift import SAMPLE, Profile, sample_rows
from csa_dist.graph.tables.encoders import Column, commonest
from csa_dist.graph.tables.kinds import Kind, is_near_unique, parse, parse_as, words_with_rows
from csa_dist.graph.tables.labels import commonest_spellings, places_among
from csa_dist.graph.tables.text import words_of
from csa_dist.quoting import quoted

ID_NAME = r"(^|[\W_])(?i:id|key|index|eid|edgeid)$|[a-z]I[Dd]$"
CLOCK, YEAR = r"\d:\d\d|\dT\d{4}", r"^.{0,30}(19|20)\d\d.{0,30}$"
MOST_WORDS_IN_ROW = 8
UNLISTED, EMPTY = -1, -2


class EdgeField(Column):
    """How a column is read. `Derivation` has what becomes of it."""

    kind: Kind
    role: Literal["edge_weight", "edge_time"] | None = None
    width: int = 1
    values: list[str] = Field(default_factory=list)

    @property
    def is_time(self) -> bool:
        return self.role == "edge_time" or bool(self.style.is_date)

    @property
    def words(self) -> list[str] | None:
        return self.values if self.kind in ("category", "text") else None

    def describe(self) -> str:
        if self.words is not None:
            return f"the commonest {len(self.values)} words" if self.kind == "text" else "category"
        return "time" if self.is_time else "number" if self.width == 1 else f"{self.width} numbers"


class Batch(NamedTuple):
    """One column's cells, and where they are from."""

    cells: pa.Array
    sheet: str
    start: int
    style: Style
    """What the sheet's other columns suggest."""


class Words(NamedTuple):
    """A batch of categories or text, with each distinct cell taken apart only once."""

    words: pa.Array
    cell_of_word: np.ndarray
    cell_of_row: np.ndarray
    cells: int


class ColumnReader:
    """The first filled cells of the first period settle what the column is. Until then its batches wait."""

    def __init__(self, name: str, given: Style, told: Kind | None, field: EdgeField | None) -> None:
        self.name, self.given, self.told, self.field = name, given, told, field
        self.is_fitted, self.is_written, self.reason = bool(field and field.profile.rows), False, ""
        self.waiting, self.sample = list[Batch](), list[pa.Array]()
        self.parts: list[Any] = []
        self.styles: dict[str, Style] = {}
        self.has_unread_times = False

    def add(self, batch: Batch, early: np.ndarray | None) -> None:
        if self.field:
            self._convert(batch, self.field)
        elif not self.reason:
            self.waiting.append(batch)
            filled = (batch.cells if early is None else batch.cells.filter(early)).drop_null()
            filled = filled.filter(pc.not_equal(filled, "")) if cells.is_text(filled.type) else filled
            self.sample += (
                [filled] if len(filled) and (not self.sample or filled.type == self.sample[0].type) else []
            )
            if sum(map(len, self.sample)) >= SAMPLE:
                self.decide()

    def decide(self) -> None:
        if not self.waiting:
            return
        waiting, self.waiting, first = self.waiting, [], self.waiting[0]
        if not self.sample:
            self.reason = "no value"
            return
        sample, style, told = pa.concat_arrays(self.sample)[:SAMPLE], self.given.over(first.style), self.told
        self.sample = []
        if cells.is_text(sample.type) and not told:
            self.has_unread_times = cells.all_match(sample, CLOCK) and cells.all_match(sample, YEAR)
        with suppress(InputError):  # later rows may show which is the day, and which the month
            style = (
                read[1].over(style) if (read := cells.to_numbers(first.cells, self.name, style)) else style
            )
        if not told and re.search(ID_NAME, self.name) and cells.is_readable(sample.type):
            told = "category"
        try:
            parsed = parse(self.name, sample, told, style, None)
        except InputError:
            for batch in waiting:  # which know the row's true number
                with _in(batch):
                    parse(self.name, batch.cells, told, style, None)
            raise
        if isinstance(parsed, str):
            self.reason = parsed
        elif (told and not self.told and is_near_unique(len(sample.unique()), sample)) or (
            parsed.kind == "number" and len(sample) > 9 and (np.diff(parsed.values) == 1).all()
        ):
            self.reason = "the rows' ids"
        else:
            width = parsed.values.shape[1] if parsed.kind == "embedding" else 1
            self.field = EdgeField(column=self.name, kind=parsed.kind, style=parsed.style, width=width)
            for batch in waiting:
                self._convert(batch, self.field)

    def finish(self, kept: Any, early: np.ndarray | None, prefix: str) -> tuple[EdgeColumn, np.ndarray]:
        """The `kept` rows, and a sample of them for a profile. `early` covers all rows."""
        field, parts, self.parts = self.field, self.parts, []
        assert field
        if field.words is None:
            values = np.concatenate(parts)[kept]
            some = values[sample_rows(len(values))].astype(np.float64)
            sample = some[:, 0] if field.width == 1 else np.linalg.norm(some, axis=1)
        else:
            field.values = field.values if self.is_fitted else _vocabulary(parts, early)
            values = _places(parts, field.values)[kept]
            sample = np.where((some := values[sample_rows(len(values)), 0]) == EMPTY, np.nan, some)
        if not self.is_fitted:
            field.style = [field.style, *self.styles.values()][-1]
            field.profile = profile = Profile.of(sample, len(values), field.words, field.is_time)
            if field.is_time and profile.low < profile.high / 2:  # days since the log began move on far
                field.profile = Profile(rows=profile.rows, shares={"empty": profile.shares["empty"]})
        kind: Any = "category" if field.words is not None else "time" if field.is_time else "number"
        return EdgeColumn(
            prefix + field.column, kind, values, field.values, is_named=field.role == "edge_weight"
        ), sample

    def _convert(self, batch: Batch, field: EdgeField) -> None:
        with _in(batch):
            if field.words is not None:
                self.parts.append(_words(batch.cells, self.name, field))
                return
            earlier = self.styles.get(batch.sheet)
            style = earlier or self.given.over(field.style.over(batch.style))
            if (parsed := parse_as(field.kind, self.name, batch.cells, style, field.width)) is None:
                raise InputError(f"Column {self.name!r} is of another kind than before ({field.describe()}).")
            if earlier and earlier.over(parsed.style) != parsed.style:
                raise InputError(
                    f"Column {self.name!r} changes its decimal mark or its order of day and month."
                )
        self.styles[batch.sheet] = parsed.style
        self.is_written |= cells.is_text(batch.cells.type)
        with np.errstate(over="ignore"):
            self.parts.append(
                parsed.values.reshape(-1, field.width).astype(np.float64 if field.is_time else np.float32)
            )


def number_types(
    batches: list[pa.DictionaryArray], kept: Any, periods: np.ndarray | None, names: list[str]
) -> np.ndarray:
    """Each kept row's place in `names`. If that is empty it is filled, with a later period's types last."""
    whole = pa.chunked_array(batches).unify_dictionaries().combine_chunks()
    found, places = whole.dictionary, np.asarray(whole.indices)[kept]
    if len(found) > 4 * MAX_TYPES:
        raise InputError(f"There are {len(found):,} edge types, and the limit is {MAX_TYPES}.")
    for period in range(0 if names else 1 if periods is None else PERIODS):
        counts = np.bincount(places if periods is None else places[periods == period], minlength=len(found))
        is_new = (counts > 0) & (places_among(found, names) < 0)
        names += sorted(
            commonest_spellings(
                Counter(dict(zip(found.filter(is_new).to_pylist(), counts[is_new].tolist(), strict=True)))
            )
        )
    numbers = places_among(found, names)
    if (numbers.take(places) < 0).any():
        raise InputError(
            f"The training graph has no edges of the type(s) {quoted(found.filter(numbers < 0))}."
        )
    return numbers.astype(np.uint8).take(places)


@contextmanager
def _in(batch: Batch) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        counted = f", counting rows from {batch.start + 1:,}" * bool(batch.start)
        raise InputError(f"In {batch.sheet}{counted}: {error}") from error


def _words(column: pa.Array, name: str, field: EdgeField) -> Words:
    cell_of_row = np.arange(len(column))
    if not pa.types.is_nested(column.type):
        encoded = column.dictionary_encode(null_encoding="encode")
        column, cell_of_row = encoded.dictionary, np.asarray(encoded.indices)
    if field.kind == "text":
        words, cell_of_word = lists.items(words_of(cells.as_text(column, name)))
        words = cells.folded(words)
    else:
        words, cell_of_word = words_with_rows(column, name, field.style)
    cell_of_row = cell_of_row.astype(np.min_scalar_type(len(column)))
    return Words(words.drop_null(), cell_of_word[np.asarray(words.is_valid())], cell_of_row, len(column))


def _vocabulary(parts: list[Words], early: np.ndarray | None) -> list[str]:
    counts, start = [], 0
    for part in parts:
        own = slice(start, start := start + len(part.cell_of_row))
        rows = np.bincount(
            part.cell_of_row if early is None else part.cell_of_row[early[own]], minlength=part.cells
        )
        counts.append(pa.table({"value": part.words, "count": rows[part.cell_of_word]}))
    totals = (
        pa.concat_tables(counts)
        .group_by("value")
        .aggregate([("count", "sum")])
        .select(["value", "count_sum"])
    )
    return commonest(totals.filter(pc.field("count_sum") > 0))


def _places(parts: list[Words], vocabulary: list[str]) -> np.ndarray:
    """[rows, words in a row], padded with UNLISTED or, for an empty cell, EMPTY."""
    tables, known = [], pa.array(vocabulary, pa.large_string())
    for part in parts:
        places = np.asarray(pc.index_in(part.words, known).fill_null(UNLISTED))
        owners, places = part.cell_of_word[places >= 0], places[places >= 0]
        slots = np.arange(len(owners)) - np.searchsorted(owners, owners)
        table = np.full((part.cells, min(slots.max(initial=0) + 1, MOST_WORDS_IN_ROW)), EMPTY, np.int8)
        table[part.cell_of_word, 0] = UNLISTED
        fits = slots < MOST_WORDS_IN_ROW
        table[owners[fits], slots[fits]] = places[fits]
        tables.append(table)
    width = max(table.shape[1] for table in tables)
    padded = (np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=EMPTY) for table in tables)
    return np.concatenate([table[part.cell_of_row] for table, part in zip(padded, parts, strict=True)])
