"""An edge table, streamed and joined to the nodes' ids."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csa_dist.errors import InputError
from csa_dist.graph.ids import rows_of
from csa_dist.graph.tables import cells, ends
from csa_dist.graph.tables.description import EdgeTable
from csa_dist.graph.tables.files import open_tables
from csa_dist.graph.tables.header import Clues
from csa_dist.graph.tables.labels import commonest_spellings, places_among
from csa_dist.graph.tables.names import is_unnamed, require_column
from csa_dist.graph.tables.nodes import comparable_ids
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.sheets import Sheet
from csa_dist.quoting import quoted

MAX_TYPES = 256
THREADS = 2
ROLES = ("src", "dst", "edge_type", "edge_weight")


@dataclass(frozen=True)
class Edges:
    description: EdgeTable
    ends: np.ndarray
    types: np.ndarray | None
    weights: np.ndarray | None
    is_text: bool


def read_edges(
    sources: Sequence[Any], ids: pa.Array, options: TableOptions, like: EdgeTable | None, notes: list[str]
) -> Edges:
    """The edges of all sources, which have the same names for the columns that are used."""
    given = {role: name for role in ROLES if (name := getattr(options, role))}
    wanted = (like.model_dump(include=set(ROLES), exclude_none=True) if like else {}) | given
    named = [wanted[end] for end in ROLES[:2] if end in wanted]
    places = [int(name) - 1 for name in named if name.isdecimal()]
    clues = Clues([named] if named else ends.USUAL_ENDS, ids, places or (0, 1))
    first, *_ = sheets = list(chain(*open_tables(sources, "edge", clues, options.encoding)))
    is_plain_pair = len(first.columns) == 2 and not (given or options.directed)
    if like and is_plain_pair and (places or not first.has_header):
        wanted |= zip(ROLES, first.columns, strict=False)  # with or without a header, the edges are the same
    chosen = {
        role: require_column(
            name, first.all_columns, first.name, f"--{role.replace('_', '-')}", role in given
        )
        for role, name in wanted.items()
    }
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"Two options name the same column of {first.name}: {quoted(chosen.values())}.")
    is_guess = not (named or (named_ends := ends.usual_ends(first)))
    if not named:
        chosen |= zip(ROLES, named_ends or ends.guess_ends(sheets, list(chosen.values()), ids), strict=False)
    table = (like or EdgeTable()).model_copy(update=chosen, deep=True)
    table.drop_unknown_edges |= options.drop_unknown_edges
    table.despite_doubt |= options.drop_unknown_edges and bool(named)
    table.weight_style = options.style.over(table.weight_style)

    edges = _read(sheets, table, ids, notes)
    if is_guess and first.has_header:
        ends.refuse_second_kind(first, [chosen["src"], chosen["dst"]], edges.ends, ids)
    note = f"Edges run from column {table.src!r} to {table.dst!r}" + " of a list with no header" * (
        not first.has_header
    )
    unused = [name for sheet in sheets for name in sheet.all_columns if name not in chosen.values()]
    unused = [name for name in dict.fromkeys(unused) if not is_unnamed(name)]
    notes.append(note + "." + f" Its column(s) {quoted(unused)} are not used." * bool(unused))
    table.per_node = edges.ends.shape[1] / len(ids)
    if like and like.per_node and not 0.5 <= table.per_node / like.per_node <= 2:
        notes.append(f"There are {table.per_node:.3g} edges a node, against {like.per_node:.3g} in training.")
    return edges


def _read(sheets: list[Sheet], table: EdgeTable, ids: pa.Array, notes: list[str]) -> Edges:
    kept, types, weights, unknown = [], [], [], ends.UnknownEnds()
    for batch, rows in _joined(_large_batches(sheets, table, ids), ids):
        if not (known := unknown.count(batch, rows)).all():
            rows, batch = rows[:, known], batch.filter(known)
        kept.append(rows)
        types += [batch["edge_type"].combine_chunks().dictionary_encode()] if table.edge_type else []
        weights += [np.asarray(batch["edge_weight"], np.float32)] if table.edge_weight else []
    notes += unknown.judge(table, ids)
    codes, is_text = _number_types(types, table) if types else None, any(sheet.is_text for sheet in sheets)
    return Edges(table, np.concatenate(kept, 1), codes, np.concatenate(weights) if weights else None, is_text)


def _joined(tables: Iterator[pa.Table], ids: pa.Array) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Each batch with the rows of its ends, which are looked up while later batches are read."""

    def join(table: pa.Table) -> tuple[pa.Table, np.ndarray]:
        src, dst = table.columns[:2]
        if src.type != dst.type:
            src, dst = src.cast(pa.large_string()), dst.cast(pa.large_string())
        return table, rows_of(pa.chunked_array(src.chunks + dst.chunks), ids).reshape(2, -1)

    with ThreadPoolExecutor(THREADS) as pool:
        pending = deque[Future[tuple[pa.Table, np.ndarray]]]()
        for table in tables:
            pending.append(pool.submit(join, table))
            if len(pending) == THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _large_batches(sheets: list[Sheet], table: EdgeTable, ids: pa.Array) -> Iterator[pa.Table]:
    """Batches with more edges than there are nodes, however the files are cut, to join in linear time."""
    pending: list[pa.Table] = []
    count, wanted = 0, {role: name for role in ROLES if (name := getattr(table, role))}
    for sheet in sheets:
        if sheet.matrix_size and list(rows_of(pa.array([0, sheet.matrix_size]), ids) >= 0) == [True, False]:
            raise InputError(
                f"{sheet.name} is a Matrix Market file, which counts from 1, and the node table counts "
                f"from 0. Number the nodes 1 to {sheet.matrix_size}."
            )
        purpose = f"which {sheets[0].name} has"
        chosen = {
            role: require_column(n, sheet.all_columns, sheet.name, purpose) for role, n in wanted.items()
        }
        for read in sheet.batches(list(chosen.values())):
            batch = pa.table({r: _converted(read[n], r, n, sheet, table) for r, n in chosen.items()})
            if pending and (count >= max(4 * len(ids), 1 << 19) or batch.schema != pending[0].schema):
                yield pa.concat_tables(pending)
                pending, count = [], 0
            pending.append(batch)
            count += len(batch)
    if not pending:
        raise InputError(f"{sheets[0].name} lists no edges.")
    yield pa.concat_tables(pending)


def _converted(column: pa.ChunkedArray, role: str, name: str, sheet: Sheet, table: EdgeTable) -> Any:
    if role in ("src", "dst"):
        return comparable_ids(column, f"Column {name!r} of {sheet.name}")
    if role == "edge_type":
        return cells.as_text(cells.plain(column), name).fill_null("")
    style = table.weight_style.over(cells.guess_style(pa.table({name: column}), sheet.separator))
    read = cells.to_numbers(cells.plain(column), name, style)
    if read is None or not (np.abs(read[0]) <= np.finfo(np.float32).max).all():
        text = cells.as_text(cells.plain(column), name).fill_null("").unique()
        wrong = text.filter(pc.invert(pc.match_substring_regex(text, r"^[\d.,eE+-]+$")))
        raise InputError(
            f"Column {name!r} of {sheet.name} needs a finite number for each edge's weight, "
            f"not {quoted(wrong[:3] or text[:3])}."
        )
    table.weight_style = read[1].over(table.weight_style)  # so that later batches are read alike
    return read[0]


def _number_types(batches: list[pa.DictionaryArray], table: EdgeTable) -> np.ndarray:
    counts = Counter[str]()
    for batch in batches:
        counts.update(
            dict(zip(batch.dictionary.to_pylist(), np.bincount(batch.indices).tolist(), strict=True))
        )
        if len(counts) > MAX_TYPES:
            raise InputError(f"There are {len(counts):,} edge types or more, and the limit is {MAX_TYPES}.")
    table.edge_types = table.edge_types or sorted(commonest_spellings(counts))
    found = pa.array(list(counts), pa.string())
    if len(unseen := found.filter(places_among(found, table.edge_types) < 0)):
        raise InputError(f"The training graph has no edges of the type(s) {quoted(unseen)}.")
    return np.concatenate(
        [places_among(b.dictionary, table.edge_types).astype(np.uint8)[b.indices] for b in batches]
    )
