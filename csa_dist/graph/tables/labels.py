"""From label columns to class numbers, keeping the user's own names for the classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from csa_dist.errors import InputError
from csa_dist.graph.tables import cells
from csa_dist.graph.tables.options import TableOptions
from csa_dist.quoting import quoted
from csa_dist.tasks.classification import MAX_CLASSES, UNLABELLED

WHOLE = r"[+-]?\d+([.,]0+)?"
FRACTION = r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?"
TRUTH = {**dict.fromkeys((*cells.TRUE, "1"), 1), **dict.fromkeys((*cells.FALSE, "0"), 0)}


class Target(BaseModel):
    """How labels are written, stored so that a newer graph's are read alike."""

    columns: list[str]
    form: Literal["single", "flags", "sets"]
    """One class in a column; a column or list place of 0 and 1 for each class; or a list of classes."""
    classes: list[str] = []
    unlabelled: list[str] = []
    separator: str | None = None
    keep_case: bool = False


def fit_labels(table: pa.Table, options: TableOptions, notes: list[str]) -> tuple[Target, np.ndarray]:
    """Read the labels, which are all of `table`'s columns."""
    target = Target(
        columns=table.column_names,
        form="single",
        unlabelled=[value.strip() for value in options.unlabelled],
        separator=None if options.label_separator == "none" else options.label_separator,
        keep_case=options.keep_label_case,
    )
    if (flags := _flag_columns(table)) is not None:
        target.form, target.classes = "flags", list(flags)
    else:
        words, rows = _words(table, target)
        target.form = "single" if rows is None else "sets"
        target.classes = _classes(words, target, notes)
        if rows is None:
            _refuse_ambiguity(target, options)
    if len(target.classes) < 2:
        found = f"only the label {quoted(target.classes)}" if target.classes else "no labels"
        raise InputError(f"Column {target.columns[0]!r} has {found}, and training needs two classes or more.")
    if target.form == "single" and len(target.classes) == 2:
        _put_positive_last(target, read_labels(table, target, []), options.positive)
    elif options.positive is not None:
        raise InputError(f"--positive needs a label with two classes, not {quoted(target.classes)}.")
    return target, read_labels(table, target, notes)


def read_labels(table: pa.Table, target: Target, notes: list[str]) -> np.ndarray:
    if target.form == "flags":
        flags = _flag_columns(table) or {}
        if len(flags) != len(target.classes):
            raise InputError(f"The labels must be {len(target.classes)} flags of 0 or 1, as in training.")
        labels = np.stack([_flags(column, name, target) for name, column in flags.items()], 1)
        if incomplete := np.count_nonzero((labels == UNLABELLED).any(1) & (labels != UNLABELLED).any(1)):
            notes.append(f"Took {incomplete:,} node(s) as unlabelled, since some of their labels are empty.")
        return labels
    words, rows = _words(table, target)
    if (rows is None) != (target.form == "single"):
        raise InputError(f"Column {target.columns[0]!r} holds labels in another form than in training.")
    key = _key_function(target.classes, target.keep_case)
    numbers = {key(name): number for number, name in enumerate(target.classes)}
    codes = _translated(words, lambda word: numbers.get(key(word), UNLABELLED))
    if len(unseen := words.filter(codes == UNLABELLED).drop_null()):
        examples = quoted(unseen.unique()[:6].to_pylist())
        notes.append(f"Ignored {len(unseen):,} label(s) that the training graph lacks, such as {examples}.")
    if rows is None:
        return codes
    labels = np.full((len(table), len(target.classes)), UNLABELLED, np.int8)
    labels[np.asarray(_lists(table, target).is_valid())] = 0
    labels[rows[codes >= 0], codes[codes >= 0]] = 1
    return labels


def _translated(words: pa.Array, translate: Callable[[str], int]) -> np.ndarray:
    encoded = words.dictionary_encode()
    codes = np.array([*map(translate, encoded.dictionary.to_pylist()), UNLABELLED], np.int32)
    return codes[np.asarray(encoded.indices.fill_null(-1))]


def _flag_columns(table: pa.Table) -> dict[str, pa.Array] | None:
    """Several label columns, or one of equally long lists of 0 and 1, as a column for each class."""
    if table.num_columns > 1:
        return {name: cells.plain(table[name]) for name in table.column_names}
    lists = cells.to_lists(cells.plain(table.column(0)))
    if lists is None or not cells.is_readable(lists.type.value_type):
        return None
    lengths = pc.list_value_length(lists).drop_null().unique().to_pylist()
    if len(lengths) != 1 or lengths[0] < 2:
        return None
    if not cells.all_match(cells.as_text(lists.flatten()), r"(?i)^([01](\.0*)?|true|false)$"):
        return None
    return {str(place): pc.list_element(lists, place) for place in range(lengths[0])}


def _flags(column: pa.Array, name: str, target: Target) -> np.ndarray:
    def flag(word: str) -> int:
        if (value := TRUTH.get(re.sub(r"[.,]0*$", "", word.lower()))) is None:
            raise InputError(
                f"With several label columns each must hold 0 and 1, or True and False, but {name!r} has "
                f"{quoted([word])}. If that marks a node with no label, name it with --unlabelled."
            )
        return value

    return _translated(_written_labels(column, name, target), flag).astype(np.int8)


def _lists(table: pa.Table, target: Target) -> pa.Array:
    """The label column, as lists if it holds several labels for a node."""
    column = cells.plain(table.column(0))
    if (lists := cells.to_lists(column)) is not None:
        return lists
    if not target.separator:
        return column
    return pc.split_pattern(_written_labels(column, target.columns[0], target), target.separator)


def _words(table: pa.Table, target: Target) -> tuple[pa.Array, np.ndarray | None]:
    """Every label as text, and each one's row if nodes have lists of them."""
    column = _lists(table, target)
    if not cells.is_list(column.type):
        return _written_labels(column, target.columns[0], target), None
    return _written_labels(column.flatten(), target.columns[0], target), np.asarray(
        pc.list_parent_indices(column)
    )


def _written_labels(column: pa.Array, name: str, target: Target) -> pa.Array:
    """Text, with null for no label. Whole numbers lose the ".0" that pandas adds in a column with gaps."""
    if not cells.is_readable(column.type):
        raise InputError(f"Column {name!r} holds {column.type}, which cannot be a label.")
    text = cells.as_text(column)
    marks = [
        re.escape(value) + r"([.,]0+)?" * bool(re.fullmatch(WHOLE, value)) for value in target.unlabelled
    ]
    if marks:
        text = cells.blanked(text, pc.match_substring_regex(text, f"(?i)^({'|'.join(marks)})$"))
    known = cells.blanked(text, cells.is_one_of(text, set(cells.MISSING) - {"none"}))
    if cells.all_match(known, f"^{WHOLE}$"):
        return pc.replace_substring_regex(known, r"[.,]0+$", "")
    return known if cells.all_match(known, "(?i)^(true|false)$") else text


def _key_function(names: list[str], keep_case: bool) -> Callable[[str], str]:
    """Spellings of one class share a key. Single letters keep their case: a and A may be two classes."""
    if keep_case or all(len(name) == 1 for name in names):
        return partial(unicodedata.normalize, "NFC")
    return cache(lambda word: str(cells.folded(pa.array([word]))[0].as_py()))


def _classes(words: pa.Array, target: Target, notes: list[str]) -> list[str]:
    name, counted = target.columns[0], pc.value_counts(words.drop_null())
    total, sample = len(words) - words.null_count, counted.field(0)[:MAX_CLASSES].to_pylist()
    numeric = all(re.fullmatch(FRACTION, word) for word in sample)
    fractional = numeric and not all(re.fullmatch(WHOLE, word) for word in sample)
    if len(counted) > min(MAX_CLASSES, 20 if fractional else max(total / 2, 20)):
        raise InputError(
            f"Column {name!r} has {len(counted):,} different labels in {total:,}, "
            f"such as {quoted(sample, 3)}. "
            f"csa-dist predicts classes, {MAX_CLASSES:,} at most, and not quantities: group the values first."
        )
    counts = Counter(dict(sorted(zip(sample, counted.field(1).to_pylist(), strict=True))))
    key = _key_function(sample, target.keep_case)
    spellings: dict[str, str] = {}
    for word, _ in counts.most_common():
        spellings.setdefault(key(word), word)
    if merged := [word for word in counts if spellings[key(word)] != word]:
        notes.append(
            f"Merged the label(s) {quoted(merged)} with their commoner spelling (see --keep-label-case)."
        )
    classes = sorted(spellings.values(), key=lambda word: (word.casefold(), word))
    return sorted(classes, key=lambda word: float(word.replace(",", "."))) if numeric else classes


def _refuse_ambiguity(target: Target, options: TableOptions) -> None:
    name, classes = target.columns[0], target.classes
    doubtful = [word for word in classes if word.lower() in (*cells.NOT_AVAILABLE, "?")]
    if [word for word in classes if word.startswith("-")] == ["-1"] and classes not in (
        ["-1", "1"],
        ["-1", "+1"],
    ):
        doubtful.append("-1")
    if doubtful and not options.unlabelled:
        raise InputError(
            f"In column {name!r}, the label {doubtful[0]} is ambiguous: "
            "it may be a class or mark a node with no "
            f"label.\nUse --unlabelled={doubtful[0]} if it marks no label, "
            "or --unlabelled='' if it is a class."
        )
    if options.label_separator is None:
        for separator in ";|,":
            for word in classes:
                pieces = [piece.strip() for piece in word.split(separator)]
                if len(pieces) > 1 and any(piece in classes for piece in pieces):
                    raise InputError(
                        f"In column {name!r}, {quoted([word])} is ambiguous: "
                        "it may be one label or several.\n"
                        f"Use --label-separator '{separator}' for several, or --label-separator none for one."
                    )


def _put_positive_last(target: Target, labels: np.ndarray, positive: str | None) -> None:
    """The positive class is the one named, else the one that means true, else the rarer."""
    lowered = [name.lower() for name in target.classes]
    truths = [TRUTH.get({"-1": "0", "+1": "1", "negative": "0", "positive": "1"}.get(n, n)) for n in lowered]
    if positive is not None:
        if positive.lower() not in lowered:
            raise InputError(f"--positive {positive!r} is not one of the labels, {quoted(target.classes)}.")
        first = positive == target.classes[0] or positive.lower() != lowered[1]
    elif set(truths) == {0, 1}:
        first = truths[0] == 1
    else:
        first = bool(np.count_nonzero(labels == 0) < np.count_nonzero(labels == 1))
    if first:
        target.classes.reverse()
