"""The edge list, streamed and joined to the node table's ids."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.graph.tables import cells
from csa_dist.graph.tables.delimited import Row
from csa_dist.graph.tables.names import is_unnamed, match_column, require_column, simplified
from csa_dist.graph.tables.nodes import NodeIds, comparable_ids
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.sheets import Sheet, open_table
from csa_dist.quoting import quoted

USUAL_ENDS = (("source", "target"), ("src", "dst"), ("from", "to"), ("source", "destination"))
ROW_NUMBERS = ("edgeid", "eid", "index")
MAX_TYPES = 256
THREADS = 2


@dataclass(frozen=True)
class EdgeList:
    ends: np.ndarray
    types: np.ndarray | None
    type_names: list[str]
    weights: np.ndarray | None


def read_edges(
    source: Any, ids: NodeIds, options: TableOptions, known_types: list[str] | None, notes: list[str]
) -> EdgeList:
    sheets = open_table(source, "edge", partial(_find_header, ids, options), options.encoding)
    ends, types, weights = [np.empty((2, 0), np.int32)], [], [np.empty(0, np.float32)]
    unknown, total, examples = 0, 0, dict[str, None]()
    for table, rows in _joined(_large_batches(sheets, options, max(4 * len(ids.values), 1 << 19)), ids):
        total += len(table)
        if not (known := (rows >= 0).all(0)).all():
            unknown += int(np.count_nonzero(~known))
            for end in (0, 1) if len(examples) < 6 else ():
                missing = table.column(end).filter(rows[end] < 0).unique()[:6].to_pylist()
                examples.update(dict.fromkeys("" if one is None else str(one) for one in missing))
            rows, table = rows[:, known], table.filter(known)
        ends.append(rows)
        if options.edge_type:
            types.append(table["type"].combine_chunks().dictionary_encode())
        if options.edge_weight:
            weights.append(np.asarray(table["weight"], np.float32))

    _note_columns(sheets[0], options, notes)
    if not total:
        raise InputError(f"{sheets[0].name} lists no edges.")
    if unknown:
        problem = f"{unknown:,} of {total:,} edges name a node that is not in the node table, such as "
        problem += quoted(examples)
        if unknown == total or not options.drop_unknown_edges:
            fix = "Add the nodes, or leave such edges out with --drop-unknown-edges."
            fix = "Check --id, --src and --dst." if unknown == total else fix
            raise InputError(f"{problem}. {ids.hint(list(examples))}\n{fix}")
        notes.append(f"{problem}: dropped them.")
    codes, names = _number_types(types, known_types) if options.edge_type else (None, [])
    return EdgeList(
        np.concatenate(ends, 1), codes, names, np.concatenate(weights) if options.edge_weight else None
    )


def _joined(tables: Iterator[pa.Table], ids: NodeIds) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Each batch with the rows of its ends, which are looked up while later batches are read."""

    def join(table: pa.Table) -> tuple[pa.Table, np.ndarray]:
        ends = table.columns[:2]
        if ends[0].type != ends[1].type:
            ends = [end.cast(pa.large_string()) for end in ends]
        return table, ids.rows_of(pa.chunked_array(ends[0].chunks + ends[1].chunks)).reshape(2, -1)

    with ThreadPoolExecutor(THREADS) as pool:
        pending = deque[Future[tuple[pa.Table, np.ndarray]]]()
        for table in tables:
            pending.append(pool.submit(join, table))
            if len(pending) == THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _find_header(ids: NodeIds, options: TableOptions, rows: list[Row], width: int) -> tuple[Row, bool]:
    """An edge list may have no header, so a row is one only if it cannot be an edge."""
    candidates = pa.array([cell for row in rows for cell in row.cells[:2]], pa.large_string())
    known = set(ids.text.filter(pc.is_in(ids.text, candidates)).to_pylist())
    given = [name for name in (options.src, options.dst) if name]

    def names_the_ends(row: Row) -> bool:
        pairs = [given] if given else USUAL_ENDS
        return len(row.names) >= width - 1 and any(all(match_column(n, row.names) for n in p) for p in pairs)

    def is_edge(row: Row) -> bool:
        nodes = [cell in known for cell in row.cells[:2]]
        if row.is_comment:
            return nodes[0]
        if len(row.cells) != width and not all(nodes):
            return False
        return bool(row.cells[0]) and (any(nodes) or all(re.fullmatch(r"[\d.+-]+", c) for c in row.cells[:2]))

    # Columns that are named by place, as in --src 2, must not be taken for the cells of an edge.
    by_place = bool(given) and all(name.isdigit() and int(name) > 0 for name in given)
    header = None
    for row in rows:
        if not by_place and names_the_ends(row):
            return row, True
        if is_edge(row):
            return (header, True) if header else (row, False)
        if header is None and not row.is_comment and row.filled >= 2 and len(row.cells) in (width, width - 1):
            header = row
    return header or rows[-1], True


def _end_columns(sheet: Sheet, options: TableOptions) -> list[str]:
    columns = [name for name in sheet.columns if not is_unnamed(name) and simplified(name) not in ROW_NUMBERS]
    if len(columns) < 2:
        raise InputError(
            f"{sheet.name} needs two columns, one for each end of an edge, separated by a comma, semicolon, "
            f"tab, bar or spaces. It has {quoted(sheet.columns)}."
        )
    if bool(options.src) != bool(options.dst):
        raise InputError("Give both --src and --dst, or neither.")
    if options.src and options.dst:
        ends = [_column(sheet, options.src, "--src"), _column(sheet, options.dst, "--dst")]
        if ends[0] == ends[1]:
            raise InputError(f"--src and --dst both name the column {ends[0]!r}.")
        return ends
    for pair in USUAL_ENDS:
        if len(ends := [found for name in pair if (found := match_column(name, columns))]) == 2:
            return ends
    return columns[:2]


def _column(sheet: Sheet, wanted: str, purpose: str) -> str:
    if wanted not in sheet.columns and wanted.isdigit() and 1 <= int(wanted) <= len(sheet.columns):
        return sheet.columns[int(wanted) - 1]
    return require_column(wanted, sheet.columns, sheet.name, purpose)


def _chosen_columns(sheet: Sheet, options: TableOptions) -> dict[str, str]:
    chosen = dict(zip(("src", "dst"), _end_columns(sheet, options), strict=True))
    for role, wanted in (("type", options.edge_type), ("weight", options.edge_weight)):
        if wanted:
            chosen[role] = _column(sheet, wanted, f"--edge-{role}")
    return chosen


def _note_columns(sheet: Sheet, options: TableOptions, notes: list[str]) -> None:
    chosen = _chosen_columns(sheet, options)
    note = f"Edges run from column {chosen['src']!r} to {chosen['dst']!r}"
    note += "." if sheet.has_header else " of a list with no header."
    if unused := [name for name in sheet.columns if name not in chosen.values() and not is_unnamed(name)]:
        note += f" Its column(s) {quoted(unused)} are not used."
    notes.append(note)


def _large_batches(sheets: list[Sheet], options: TableOptions, size: int) -> Iterator[pa.Table]:
    """Batches of about `size` edges, however the files are cut, which keeps the join's time linear."""
    pending: list[pa.Table] = []
    rows = 0
    for sheet in sheets:
        chosen = _chosen_columns(sheet, options)
        for batch in sheet.batches(list(dict.fromkeys(chosen.values()))):
            table = pa.table(
                {role: _converted(batch, role, name, sheet, options) for role, name in chosen.items()}
            )
            if pending and (rows >= size or table.schema != pending[0].schema):
                yield pa.concat_tables(pending)
                pending, rows = [], 0
            pending.append(table)
            rows += len(table)
    if pending:
        yield pa.concat_tables(pending)


def _converted(batch: pa.Table, role: str, name: str, sheet: Sheet, options: TableOptions) -> Any:
    where = f"Column {name!r} of {sheet.name}"
    if role in ("src", "dst"):
        return comparable_ids(batch[name], where)
    column = cells.plain(batch[name])
    if not cells.is_readable(column.type):
        raise InputError(f"{where} holds {column.type}, which cannot be an edge {role}.")
    if role == "type":
        return cells.as_text(column).fill_null("")
    decimal = options.decimal or cells.guess_decimal_mark(batch.select([name]), sheet.separator)
    weights = cells.to_numbers(column, name, decimal)
    if weights is None or not (np.abs(weights) <= np.finfo(np.float32).max).all():
        text = cells.as_text(column).fill_null("").unique()
        wrong = text.filter(pc.invert(pc.match_substring_regex(text, r"^[\d.,eE+-]+$")))
        raise InputError(
            f"{where} needs a finite number for each edge's weight, not {quoted(wrong[:3] or text[:3])}."
        )
    return weights


def _number_types(batches: list[pa.DictionaryArray], known: list[str] | None) -> tuple[np.ndarray, list[str]]:
    found = pa.chunked_array([batch.dictionary for batch in batches]).unique()
    if len(found) > MAX_TYPES:
        raise InputError(f"There are {len(found):,} edge types, and the limit is {MAX_TYPES}.")
    names = known or sorted(found.to_pylist())
    if unseen := [name for name in found.to_pylist() if name not in names]:
        raise InputError(f"The training graph has no edges of the type(s) {quoted(unseen)}.")
    codes = [
        np.array([names.index(n) for n in b.dictionary.to_pylist()], np.uint8)[b.indices] for b in batches
    ]
    return np.concatenate(codes), names
