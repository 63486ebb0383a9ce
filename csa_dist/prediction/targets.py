"""Which nodes to predict."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError, suggest
from csa_dist.graph import Graph, Part, find_rows, node_ids
from csa_dist.graph.tables.description import description_of
from csa_dist.graph.tables.files import open_tables, read_whole
from csa_dist.graph.tables.header import Clues
from csa_dist.graph.tables.names import is_unnamed, match_column
from csa_dist.graph.tables.nodes import comparable_ids
from csa_dist.quoting import quoted
from csa_dist.tasks import task_class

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
        return graph.target_nodes()
    ids = [ids] if isinstance(ids, str | int | np.integer) else ids
    if not len(ids):
        raise InputError("The list of ids is empty. Leave it out to predict all nodes.")
    return find_rows(graph, ids.tolist() if hasattr(ids, "tolist") else ids)


def _rows_in_part(graph: Graph, split: int, part: str) -> np.ndarray:
    if part in UNLABELLED:
        rows = graph.target_nodes()
        rows = rows[~task_class(graph.info.task).known(graph.labels[rows])]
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
    names = [description.labelled.id or "id", "id"] if (description := description_of(graph.info)) else ["id"]
    [sheets] = open_tables(
        [source], "id", Clues([[name] for name in names], node_ids(graph, graph.info.target_type))
    )
    first = sheets[0]
    columns = [name for name in first.columns if not is_unnamed(name)] or first.columns[:1]
    column = next(filter(None, (match_column(name, first.columns) for name in names)), None)
    hint = f"{first.name} needs a column named {names[0]!r}, or nothing but ids."
    if column is None and len(columns) > 1:
        raise InputError(f"{hint} It has {len(columns)} columns.")
    ids = comparable_ids(read_whole(sheets)[column or columns[0]], f"The id column of {first.name}")
    try:
        return find_rows(graph, ids.cast(pa.large_string()).fill_null(""))
    except InputError as error:
        raise (
            error if column else InputError(f"{error}\nIf {quoted([ids[0]])} is a header: {hint}")
        ) from None
