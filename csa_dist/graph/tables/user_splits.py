"""The user's own splits: columns of the node table, or tables of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.graph.graph import Part
from csa_dist.graph.splits import split_from_masks
from csa_dist.graph.tables import cells
from csa_dist.graph.tables.names import is_unnamed, match_column, simplified
from csa_dist.graph.tables.nodes import NodeTable, read_nodes
from csa_dist.quoting import quoted

WORDS = {
    **dict.fromkeys(("train", "training", "trn"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), Part.VALID),
    **dict.fromkeys(("test", "testing", "tst"), Part.TEST),
    **dict.fromkeys(("unused", "unlabelled", "unlabeled", *cells.MISSING), Part.UNUSED),
}


def split_columns(table: pa.Table) -> list[str]:
    """The column named `split`, and any other that holds nothing but names of parts."""

    def holds_parts(column: pa.Array) -> bool:
        if not cells.is_text(column.type) or (column[0].as_py() or "-").strip().lower() not in {"", *WORDS}:
            return False
        words = pc.utf8_lower(cells.as_text(column.unique())).drop_null().unique()
        parts = {WORDS.get(word) for word in words[: len(WORDS) + 1].to_pylist()}
        return None not in parts and len(parts - {Part.UNUSED}) > 1

    named = match_column("split", table.column_names)
    return [name for name in table.column_names if name == named or holds_parts(cells.plain(table[name]))]


def mask_columns(table: pa.Table) -> dict[Part, str]:
    """Columns such as train_mask or is_test, as PyG and DGL users have them, if there is one for training."""
    patterns = {
        form.format(word): part for word, part in WORDS.items() if part for form in ("{}mask", "is{}")
    }
    found = {patterns[simplified(name)]: name for name in table.column_names if simplified(name) in patterns}
    return found if Part.TRAIN in found else {}


def from_words(column: pa.ChunkedArray, name: str) -> np.ndarray:
    if not cells.is_readable((values := cells.plain(column)).type):
        raise InputError(
            f"The split column {name!r} holds {values.type}, and not train, validation and test."
        )
    encoded = pc.utf8_lower(cells.as_text(values)).dictionary_encode()
    words = encoded.dictionary.to_pylist()
    if unknown := [word for word in words if word not in WORDS]:
        raise InputError(
            f"The split column {name!r} holds {quoted(unknown)}. Write train, validation or test, "
            "or leave the "
            f"cell empty. If the column is no split, remove it (in the node table, with --drop)."
        )
    parts = np.array([*(WORDS[word] for word in words), Part.UNUSED], np.uint8)
    return parts[np.asarray(encoded.indices.fill_null(-1))]


def from_masks(table: pa.Table, columns: dict[Part, str]) -> np.ndarray:
    masks = [
        _mask(table[columns[part]], columns[part]) if part in columns else np.zeros(len(table))
        for part in (Part.TRAIN, Part.VALID, Part.TEST)
    ]
    return split_from_masks(len(table), *masks)


def from_tables(sources: Sequence[Any], nodes: NodeTable, encoding: str) -> np.ndarray:
    """One table of ids with a column of words for each split, or three with a column of 0 and 1 for each."""
    if len(sources) not in (1, 3):
        raise InputError(
            "Give --splits once, or three times: for training, validation and test, in that order."
        )
    matrices: list[np.ndarray] = []
    for source in sources:
        own = read_nodes(source, None, (), encoding, usual_id=nodes.id_column)
        rows = nodes.ids.rows_of(pa.chunked_array([own.ids.values]))
        if len(unknown := own.ids.text.filter(rows < 0)):
            raise InputError(
                f"{len(unknown):,} id(s) in {own.name} are not in the node table: "
                f"{quoted(unknown[:6].to_pylist())}."
            )
        names = [name for name in own.table.column_names if not is_unnamed(name)]
        if not names or (matrices and len(names) != len(matrices[0])):
            raise InputError(f"{own.name} needs an id column and then one column for each split.")
        matrix = np.zeros((len(names), len(nodes.ids.values)), np.uint8 if len(sources) == 1 else np.float32)
        matrix[:, rows] = [
            (from_words if len(sources) == 1 else _mask)(own.table[name], name) for name in names
        ]
        matrices.append(matrix)
    if len(matrices) == 1:
        return matrices[0]
    return np.stack(
        [split_from_masks(len(nodes.ids.values), *masks) for masks in zip(*matrices, strict=True)]
    )


def _mask(column: pa.ChunkedArray, name: str) -> np.ndarray:
    values = cells.to_numbers(cells.plain(column), name, ".")
    if values is None:
        raise InputError(f"The mask column {name!r} must hold 0 and 1, or True and False.")
    return np.nan_to_num(values)
