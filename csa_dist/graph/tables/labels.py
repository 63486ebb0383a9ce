"""From label columns to class numbers or amounts, keeping the user's own names for the classes."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from csa_dist.errors import InputError
from csa_dist.graph.classes import FEW_CLASSES
from csa_dist.graph.tables import cells, lists
from csa_dist.graph.tables.cells import Style
from csa_dist.graph.tables.options import TableOptions, flag
from csa_dist.quoting import quoted
from csa_dist.tasks.classification import MAX_CLASSES, UNLABELLED

WHOLE = r"[+-]?\d+([.,]0+)?"
FRACTION = r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?"
DOUBTFUL = (*cells.NOT_AVAILABLE, "unknown", "unlabelled", "unlabeled", "missing")
TRUTH = {**dict.fromkeys(cells.TRUE, 1), **dict.fromkeys(cells.FALSE, 0)}


class Target(BaseModel):
    """How labels are written, stored so that a newer graph's are read alike."""

    columns: list[str]
    form: Literal["single", "flags", "sets", "amounts"] = "single"
    """One class in a column; a column or list place of 0 and 1 for each class; a list of them; numbers."""
    classes: list[str] = []
    unlabelled: list[str] = []
    separator: str | None = None
    keep_case: bool = False
    style: Style = Style()

    @property
    def task(self) -> str:
        return {"single": "multiclass", "amounts": "regression"}.get(self.form, "multilabel")

    def blank(self, rows: int) -> np.ndarray:
        if self.form == "amounts":
            return np.full((rows, len(self.classes)), np.nan)
        return np.full(rows if self.form == "single" else (rows, len(self.classes)), UNLABELLED, np.int8)


def fit_labels(table: pa.Table, options: TableOptions, style: Style, notes: list[str]) -> Target:
    """The labels are all of `table`'s columns."""
    target = Target(
        columns=table.column_names, unlabelled=options.unlabelled, keep_case=options.keep_label_case
    )
    if _are_amounts(table, target.model_copy(update={"style": style}), options):
        target.form, target.classes = "amounts", target.columns
        target.style = _amounts(table, target.model_copy(update={"style": style}))[1]
        return target
    name, listed = target.columns[0], lists.to_lists(column := cells.plain(table.column(0)))
    if (options.label_separator or "none") != "none":
        if listed is not None or table.num_columns > 1:
            raise InputError("--label-separator applies to one column of text, and not to lists or flags.")
        target.separator = options.label_separator
    if flags := _flag_columns(table):
        target.form, target.classes = "flags", list(flags)
        if target.keep_case:
            raise InputError("--keep-label-case applies to labels that are words, and not to flags.")
    else:
        target.form = "single" if listed is None and not target.separator else "sets"
        target.classes = _classes(_items(column, target)[0], target, bool(options.task), notes)
    if target.form == "single":
        _refuse_ambiguity(target, options)
    if len(target.classes) < 2:
        found = f"only the label {quoted(target.classes)}" if target.classes else "no labels"
        raise InputError(f"Column {name!r} has {found}, and training needs two classes or more.")
    if target.form == "single" and len(target.classes) == 2:
        _put_positive_last(target, read_labels(table, target, []), options.positive)
    elif options.positive is not None:
        raise InputError(f"--positive needs a label with two classes, not {quoted(target.classes)}.")
    return target


def read_labels(table: pa.Table, target: Target, notes: list[str], is_accepted: bool = False) -> np.ndarray:
    if target.form == "amounts":
        return _amounts(table, target)[0]
    column, labels = cells.plain(table.column(0)), target.blank(len(table))
    is_plain = table.num_columns == 1 and cells.is_readable(column.type)
    if is_plain and target.form != "single" and not len(_text(column, target).drop_null()):
        return labels
    if target.form == "flags":
        if len(flags := _flag_columns(table)) != len(target.classes):
            raise InputError(f"The labels must be {len(target.classes)} flags of 0 or 1, as in training.")
        labels = np.stack([_flags(flag, name, target) for name, flag in flags.items()], 1)
        if incomplete := np.count_nonzero((labels == UNLABELLED).any(1) & (labels != UNLABELLED).any(1)):
            notes.append(f"Took {incomplete:,} node(s) as unlabelled, since some of their labels are empty.")
        return labels
    words, rows, is_filled = _items(column, target)
    codes = places_among(words, target.classes, target.keep_case)
    if len(unseen := cells.without_missing(words.filter(codes < 0)).drop_null()):
        problem = (
            f"{len(unseen):,} label(s) that the training graph lacks, such as {quoted(unseen.unique()[:6])}"
        )
        if len(unseen) > max(int((codes >= 0).sum()), 5) and not is_accepted:
            raise InputError(
                f"Column {table.column_names[0]!r} has changed: it has {problem}.\n"
                "Write them as in training, or name the column with --accept-change to ignore them."
            )
        notes.append(f"Ignored {problem}.")
    if target.form == "single":
        return codes
    labels[is_filled] = 0
    labels[rows[codes >= 0], codes[codes >= 0]] = 1
    return labels


def places_among(words: pa.Array, names: Sequence[str], keep_case: bool = False) -> np.ndarray:
    """Which name each word is a spelling of, or -1. Single letters keep their case: a and A may differ."""
    keep_case = keep_case or all(len(name) == 1 for name in names)
    known = cells.folded(pa.array(names, words.type), keep_case)
    return np.asarray(pc.index_in(cells.folded(words, keep_case), known).fill_null(-1))


def commonest_spellings(counts: Mapping[str, int], keep_case: bool = False) -> list[str]:
    words = sorted(counts, key=lambda word: (-counts[word], word))
    return [words[place] for place in np.unique(places_among(pa.array(words, pa.string()), words, keep_case))]


def _text(column: pa.Array, target: Target) -> pa.Array:
    """With null for no label."""
    text = cells.as_text(column, target.columns[0])
    marks = cells.folded(cells.as_text(pa.array(target.unlabelled, text.type))).drop_null()
    return cells.blanked(text, pc.is_in(cells.folded(text), marks)) if len(marks) else text


def _are_amounts(table: pa.Table, target: Target, options: TableOptions) -> bool:
    """Many numbers with fractions are. A few whole ones are classes, and what lies between needs --task."""
    for_classes = [
        key for key in ("positive", "label_separator", "keep_label_case") if key in options.given()
    ]
    if options.task == "regression" and for_classes:
        raise InputError(f"{flag(for_classes[0])} is for classes, and --task is regression.")
    if options.task or for_classes:
        return options.task == "regression"
    try:
        columns = [np.unique(column[~np.isnan(column)]) for column in _amounts(table, target)[0].T]
    except InputError:
        return False
    if any(len(found) > FEW_CLASSES and (found != np.floor(found)).any() for found in columns):
        return True
    [found, *others] = columns
    if not others and len(found) > (FEW_CLASSES if (found == np.floor(found)).all() else 2):
        raise InputError(
            f"Column {target.columns[0]!r} has {len(found):,} different numbers from {found[0]:.15g} to "
            f"{found[-1]:.15g}, which may be classes or amounts.\n"
            "Add --task classification or --task regression."
        )
    return False


def _amounts(table: pa.Table, target: Target) -> tuple[np.ndarray, Style]:
    columns, style = [], target.style.model_copy(update={"is_date": False})
    for name in table.column_names:
        column = cells.plain(table[name])
        column = _text(column, target) if target.unlabelled or not cells.is_readable(column.type) else column
        own = style if cells.is_text(table[name].type) else Style(decimal=".")
        if (read := cells.to_numbers(column, name, own)) is None:
            cells.refuse_stray_text(column, name, always=True)
        if read is None or read[1].is_date:
            raise InputError(f"Column {name!r} must hold numbers, for --task regression.")
        columns.append(read[0])
        style = read[1].over(style) if own is style else style
    return np.stack(columns, 1), style


def _items(column: pa.Array, target: Target) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Every label as text, each one's row, and which rows are filled."""
    if target.form == "single":
        column = _text(column, target)
    elif (listed := lists.to_lists(column)) is not None and not (
        target.separator and cells.is_text(column.type)
    ):
        column = listed
    elif target.separator:
        column = pc.split_pattern(_text(column, target), target.separator)
    else:
        raise InputError(f"Column {target.columns[0]!r} holds labels in another form than in training.")
    words, rows = lists.items(column)
    return words if target.form == "single" else _text(words, target), rows, np.asarray(column.is_valid())


def _flag_columns(table: pa.Table) -> dict[str, pa.Array]:
    """Several label columns, or one of equally long lists of 0 and 1, as a column for each class."""
    if table.num_columns > 1:
        return {name: cells.plain(table[name]) for name in table.column_names}
    if (listed := lists.to_lists(cells.plain(table.column(0)))) is None:
        return {}
    lengths = pc.list_value_length(listed).drop_null().unique().to_pylist()
    are_flags = cells.all_match(lists.items(listed)[0], r"(?i)^([01](\.0*)?|true|false)$")
    count = lengths[0] if are_flags and len(lengths) == 1 and lengths[0] > 1 else 0
    return {str(place): pc.list_element(listed, place) for place in range(count)}


def _flags(column: pa.Array, name: str, target: Target) -> np.ndarray:
    text = cells.without_missing(_text(cells.as_text(column, name), target))
    places = places_among(text, list(TRUTH))
    if len(wrong := text.filter(places < 0).drop_null()):
        raise InputError(
            f"With several label columns each must hold 0 and 1, or True and False, but {name!r} has "
            f"{quoted(wrong[:1])}. If that marks a node with no label, name it with --unlabelled. "
            "If the labels are amounts, add --task regression."
        )
    return np.array([*TRUTH.values(), UNLABELLED], np.int8)[places]


def _classes(words: pa.Array, target: Target, is_told: bool, notes: list[str]) -> list[str]:
    known = cells.blanked(words, cells.is_one_of(words, set(cells.MISSING) - {"none"}))
    if cells.all_match(known, f"^{WHOLE}$") or cells.all_match(known, "(?i)^(true|false)$"):
        words = cells.without_point(known)
    counted, total = pc.value_counts(words.drop_null()), len(words) - words.null_count
    counts = {pair["values"]: pair["counts"] for pair in counted[:MAX_CLASSES].to_pylist()}
    numeric = all(re.fullmatch(FRACTION, word) for word in counts)
    if len(counted) > (MAX_CLASSES if is_told else min(MAX_CLASSES, max(total / 2, FEW_CLASSES))):
        raise InputError(
            f"Column {target.columns[0]!r} has {len(counted):,} different labels in {total:,}, such as "
            f"{quoted(counts, 3)}. If they are amounts, add --task regression. If they are classes, of which "
            f"there may be {MAX_CLASSES:,}, add --task classification."
        )
    classes = sorted(commonest_spellings(counts, target.keep_case), key=lambda word: (word.casefold(), word))
    if merged := sorted(set(counts) - set(classes)):
        notes.append(
            f"Merged the label(s) {quoted(merged)} with their commoner spelling (see --keep-label-case)."
        )
    return sorted(classes, key=lambda word: float(word.replace(",", "."))) if numeric else classes


def _refuse_ambiguity(target: Target, options: TableOptions) -> None:
    name, classes = target.columns[0], target.classes
    doubtful = [word for word in classes if word.lower() in DOUBTFUL]
    if [word for word in classes if word[0] == "-"] == ["-1"] and classes[1:] not in (["1"], ["+1"]):
        doubtful.append("-1")
    if doubtful and "" not in options.unlabelled:
        raise InputError(
            f"In column {name!r}, the label {doubtful[0]} is ambiguous: it may be a class or mark a "
            f"node with no label.\nUse --unlabelled={doubtful[0]} if it marks no label, "
            "or --unlabelled='' if it is a class."
        )
    for separator in ";|," if options.label_separator is None else ():
        for word in (word for word in classes if separator in word):
            if any(piece.strip() in classes for piece in word.split(separator)):
                raise InputError(
                    f"In column {name!r}, {quoted([word])} is ambiguous: it may be one label or several.\n"
                    f"Use --label-separator '{separator}' for several, or --label-separator none for one."
                )


def _put_positive_last(target: Target, labels: np.ndarray, positive: str | None) -> None:
    """The positive class is the one named, else the one that means true, else the rarer."""
    truths = [
        {**TRUTH, "-1": 0, "+1": 1, "negative": 0, "positive": 1}.get(n.lower()) for n in target.classes
    ]
    if positive is not None:
        place = places_among(pa.array([positive]), target.classes, positive in target.classes)[0]
        if place < 0:
            raise InputError(f"--positive {positive!r} is not one of the labels, {quoted(target.classes)}.")
    elif set(truths) == {0, 1}:
        place = truths.index(1)
    else:
        place = np.count_nonzero(labels == 0) >= np.count_nonzero(labels == 1)
    if not place:
        target.classes.reverse()
