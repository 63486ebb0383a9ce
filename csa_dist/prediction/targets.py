"""Which nodes to predict."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError, suggest
from csa_dist.graph import Graph, Part, find_rows
from csa_dist.graph.splits import labelled_nodes
from csa_dist.graph.tables.delimited import Row
from csa_dist.graph.tables.names import match_column
from csa_dist.graph.tables.nodes import comparable_ids
from csa_dist.graph.tables.sheets import open_table, read_whole
from csa_dist.quoting import quoted

PART_NAMES = {Part.TRAIN: "train", Part.VALID: "validation", Part.TEST: "test"}
PARTS = {name: part for part, name in PART_NAMES.items()} | {"valid": Part.VALID, "val": Part.VALID}
UNLABELLED = ("unlabelled", "unlabeled")


def choose_targets(graph: Graph, split: int, nodes: Any, ids: Any, part: str | None) -> np.ndarray:
    """Rows of the graph: in the order given if ids are, and otherwise in the node table's."""
    if sum(choice is not None for choice in (nodes, ids, part)) > 1:
        raise InputError("Choose nodes with one of --nodes, --id and --part, not several.")
    if nodes is not None:
        return _rows_in_table(graph, nodes)
    if part is not None:
        return _rows_in_part(graph, split, part.strip().lower())
    if ids is None:
        return np.arange(graph.num_nodes, dtype=np.int32)
    ids = [ids] if isinstance(ids, str | int | np.integer) else ids
    if not len(ids):
        raise InputError("The list of ids is empty. Leave it out to predict all nodes.")
    return find_rows(graph, ids.tolist() if hasattr(ids, "tolist") else ids)


def _rows_in_part(graph: Graph, split: int, part: str) -> np.ndarray:
    if part in UNLABELLED:
        rows = np.flatnonzero(~labelled_nodes(graph.labels)).astype(np.int32)
    elif part in PARTS:
        rows = graph.nodes_in(PARTS[part], split)
    else:
        known = [*PART_NAMES.values(), UNLABELLED[0]]
        raise InputError(f"Unknown --part '{part}'.{suggest(part, known)} Known: {', '.join(known)}.")
    if not len(rows):
        raise InputError(f"The graph '{graph.info.name}' has no {part} nodes.")
    return rows


def _rows_in_table(graph: Graph, source: Any) -> np.ndarray:
    if isinstance(source, Sequence | np.ndarray) and not isinstance(source, str | PathLike):
        raise InputError("`nodes` takes a file or a table. Give a list of ids as `ids`.")
    names = list(dict.fromkeys([(graph.info.encoding or {}).get("id_column", "id"), "id"]))
    sheets = open_table(source, "id", partial(_find_header, names), "utf-8")
    first = sheets[0]
    column = next(filter(None, (match_column(name, first.columns) for name in names)), None)
    hint = f"{first.name} needs a column named {names[0]!r}, or nothing but ids."
    if column is None and len(first.columns) > 1:
        raise InputError(f"{hint} It has {len(first.columns)} columns.")
    ids = comparable_ids(read_whole(sheets)[column or first.columns[0]], f"The id column of {first.name}")
    try:
        return find_rows(graph, ids.cast(pa.large_string()).fill_null(""))
    except InputError as error:
        raise (
            error if column else InputError(f"{error}\nIf {quoted([ids[0]])} is a header: {hint}")
        ) from None


def _find_header(names: list[str], rows: list[Row], width: int) -> tuple[Row, bool]:
    """Only a row that names the id column is a header, so that a bare list never loses its first id."""
    header = next((row for row in rows if any(match_column(name, row.names) for name in names)), None)
    return header or rows[0], header is not None
