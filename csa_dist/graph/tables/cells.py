"""What the text in a column stands for: numbers, truth values, dates or lists."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.quoting import quoted

NOT_AVAILABLE = ("na", "n/a", "nan", "null", "<na>", "#n/a", "\\n")
MISSING = (
    *NOT_AVAILABLE,
    "none",
    "nat",
    "n.a.",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    ".",
    "#div/0!",
    "#value!",
)
"""These mean an empty cell among numbers. Among words they are words: NA is also Namibia."""
TRUE, FALSE = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
SAMPLE = 2000

_SPACES = " \u00a0\u202f'\u2019"
_GROUP_MARKS = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:.*)?$"
)
_DAY_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y")
_TIME_FORMATS = ("", "-%H:%M:%S", "-%H:%M", "-%I:%M:%S-%p", "-%I:%M-%p")


def plain(column: pa.ChunkedArray) -> pa.Array:
    """A column in one piece, without the encodings that Arrow and Parquet add."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    return column.combine_chunks()


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def is_readable(kind: pa.DataType) -> bool:
    """Whether a cell of this type is one word, number or time."""
    temporal = pa.types.is_temporal(kind) and not pa.types.is_interval(kind)
    return is_text(kind) or is_numeric(kind) or temporal or pa.types.is_null(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text, with null for an empty cell."""
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return blanked(text, pc.equal(text, ""))


def folded(text: pa.Array) -> pa.Array:
    """Without what typing varies: letter case, Unicode form, runs of spaces and a closing full stop."""
    encoded = text.dictionary_encode()
    words = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKD"))
    words = pc.binary_join(pc.utf8_split_whitespace(pc.utf8_rtrim(words, ". ")), pa.scalar(" ", words.type))
    return words.take(encoded.indices)


def blanked(text: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, None, text) if pc.any(where).as_py() else text


def is_one_of(text: pa.Array, words: Iterable[str]) -> pa.Array:
    return pc.is_in(pc.utf8_lower(text), pa.array(list(words), text.type))


def without_missing(text: pa.Array) -> pa.Array:
    return blanked(text, is_one_of(text, MISSING))


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether every filled cell matches. The first few settle most columns."""
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (text[:50], text)
    )


def guess_decimal_mark(table: pa.Table, separator: str | None) -> str | None:
    """The mark that the table's numbers agree on, or None if 1.234 or 1,234 could mean either."""
    marks, commas = set[str](), separator == ";"
    for column in table.slice(0, SAMPLE).columns:
        if is_text(column.type) and (_contains(column, ".") or _contains(column, ",")):
            text = _undecorated(without_missing(as_text(plain(column))))
            possible = [mark for mark in ".," if all_match(text, _number_pattern(mark))]
            marks.update(possible if len(possible) == 1 else ())
            commas |= bool(possible) and _contains(text, ",")
    if len(marks) == 1:
        return marks.pop()
    return None if commas else "."


def to_numbers(column: pa.Array, name: str, decimal: str | None) -> np.ndarray | None:
    """Numbers, truth values or dates as float64, with NaN for an empty cell. None if the column is words."""
    if pa.types.is_temporal(column.type):
        return _seconds(column)
    if not is_text(column.type):
        return _floats(column) if is_numeric(column.type) else None
    if decimal == "." or (decimal == "," and not _contains(column, ".")):  # plain numbers need no patterns
        with suppress(pa.ArrowInvalid):
            pointed = column if decimal == "." else pc.replace_substring(column, ",", ".")
            filled = blanked(pointed, pc.equal(pointed, ""))
            _floats(filled[:50])  # a cast that fails is slow to finish
            return _floats(filled)
    text = without_missing(as_text(column))
    if all_match(text, f"(?i)^({'|'.join((*TRUE, *FALSE, '0', '1'))})$"):
        return _floats(pc.if_else(text.is_null(), None, is_one_of(text, (*TRUE, "1"))))
    if all_match(text, _DATE):
        return _dates(text, name)
    bare = _undecorated(text)
    readings = {mark: _read_numbers(bare, mark) for mark in ".," if all_match(bare, _number_pattern(mark))}
    if not readings:
        return None
    values = readings.get(decimal or ".", next(iter(readings.values())))
    if (
        decimal is None
        and len(readings) == 2
        and len(rows := np.flatnonzero(abs(values - readings[","]) > 0))
    ):
        raise InputError(
            f"In column {name!r}, {cell(text, rows[0])} is ambiguous: the mark may be a decimal one or may "
            "separate thousands. Say which with --decimal . or --decimal ,"
        )
    return np.where(pc.ends_with(text, "%").fill_null(False), values / 100, values)


def refuse_stray_text(column: pa.Array, name: str, always: bool = False) -> None:
    """Numbers or dates with a few typing mistakes would otherwise pass for categories, or for names."""
    text = without_missing(as_text(column))
    bare = _undecorated(text)
    fits = [pc.match_substring_regex(bare, _number_pattern(mark)) for mark in ".,"]
    best = max([*fits, pc.match_substring_regex(text, _DATE)], key=lambda fit: fit.true_count)
    either = pc.or_(*fits)
    if always or any(fit.true_count > 2 * fit.false_count for fit in (best, either)):
        raise InputError(
            f"Column {name!r} should hold numbers or dates in one style, but has "
            f"{cell(text, pc.index(best, False).as_py())}.\n"
            f"Correct it, or use --categorical {name!r} or --drop {name!r}."
        )


def to_lists(column: pa.Array) -> pa.Array | None:
    """A list column, or one of text such as "[1, 2]" or "['a', 'b']" as lists of text. Else None."""
    if is_list(column.type):
        return column
    if not is_text(column.type) or not _contains(column, "["):
        return None
    text = without_missing(as_text(column))
    if not all_match(text, r"(?s)^\[.*\]$"):
        return None
    inside = pc.utf8_trim(text, "[] \t\r\n")
    # NumPy prints no commas.
    between = (
        r"""['"]?\s*,\s*['"]?|['"]\s+['"]"""
        if pc.any(pc.match_substring_regex(inside, "[,'\"]")).as_py()
        else r"\s+"
    )
    return pc.split_pattern_regex(pc.utf8_trim(inside, "'\""), between)


def cell(text: pa.Array, row: int) -> str:
    return f"{quoted([text[row].as_py()])} in data row {row + 1:,}"


def _contains(text: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def _floats(column: pa.Array) -> np.ndarray:
    return np.asarray(column.cast(pa.float64(), safe=False))


def _number_pattern(mark: str) -> str:
    group = f"[{_GROUP_MARKS[mark]}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"(?i)^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def _undecorated(text: pa.Array) -> pa.Array:
    """Without what spreadsheets add to a number: currency and per cent signs, brackets, a typeset minus."""
    if not pc.any(pc.match_substring_regex(text, r"[\p{Sc}%('\x{2212}]")).as_py():
        return text
    text = pc.replace_substring_regex(text, r"^'|[\s\p{Zs}]*(\p{Sc}[\s\p{Zs}]*|%$)", "")
    return pc.replace_substring_regex(pc.replace_substring(text, "\u2212", "-"), r"^\((.*)\)$", r"-\1")


def _read_numbers(text: pa.Array, mark: str) -> np.ndarray:
    ungrouped = pc.replace_substring_regex(text, f"[{_GROUP_MARKS[mark]}]", "")
    return _floats(pc.replace_substring(ungrouped, mark, "."))


def _seconds(column: pa.Array) -> np.ndarray:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    ticks = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    return _floats(ticks) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]


def _dates(text: pa.Array, name: str) -> np.ndarray:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _seconds(text.cast(pa.timestamp("us", zone)))
    distinct = text.dictionary_encode()
    dashed = pc.replace_substring_regex(distinct.dictionary, r"[/., ]+", "-")
    readings = [
        _seconds(times.take(distinct.indices))
        for day in _DAY_FORMATS
        if _times(dashed[:50], day) is not None and (times := _times(dashed, day)) is not None
    ]
    if not readings or not np.array_equal(readings[0], readings[-1], equal_nan=True):
        raise InputError(
            f"The dates in column {name!r} are ambiguous or mixed, such as "
            f"{cell(text, pc.index(text.is_valid(), True).as_py())}: which is the day, "
            "the month and the year?\n"
            f"Write them as 2024-12-31, or use --categorical {name!r} or --drop {name!r}."
        )
    return readings[0]


def _times(dashed: pa.Array, day_format: str) -> pa.Array | None:
    """None unless every cell has a day in this format."""
    times = pa.nulls(len(dashed), pa.timestamp("s"))
    for time_format in _TIME_FORMATS:
        times = pc.coalesce(times, pc.strptime(dashed, day_format + time_format, "s", error_is_null=True))
        if not times.null_count:
            return times if pc.min(pc.year(times)).as_py() >= 1000 else None
    return None
