"""Node tables and edge lists in, a graph out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.classes import classes_in_no_split
from csa_dist.graph.graph import Graph
from csa_dist.graph.tables.cells import is_text
from csa_dist.graph.tables.description import EDGE, NODE, Description, NodeTable
from csa_dist.graph.tables.edges import Edges, read_edges
from csa_dist.graph.tables.features import fit_columns, join_features
from csa_dist.graph.tables.header import Clues
from csa_dist.graph.tables.labels import fit_labels, read_labels
from csa_dist.graph.tables.like import Like, Reading
from csa_dist.graph.tables.nodes import Nodes, read_nodes
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.user_splits import read_splits
from csa_dist.quoting import quoted


def read_tables(
    nodes: Sequence[Any], edges: Sequence[Any], options: TableOptions, like: Like | None, name: str
) -> Graph:
    """Each table is a file, a folder of parts, an Arrow table or a data frame."""
    given, options = options, like.settle(options) if like else options
    if not like and not options.label:
        raise InputError("Name the column to predict with --label.")
    features = [encoder.column for encoder in like.nodes.features] if like else []
    clues = Clues([[column] for column in (options.id or "id", *options.label, *features)])
    table = read_nodes(nodes, options.id, clues, options.encoding)
    notes = [f"Ids come from column {table.id_column!r}.", *table.notes]
    described, columns, labels, splits = (like.apply if like else _fit)(table, options, notes)
    matrix, table = join_features(columns, notes), replace(table, table=table.table.schema.empty_table())
    del columns  # they and the table are each as large as the features, and the edges need their room
    pa.default_memory_pool().release_unused()

    edge_list = read_edges(edges, table.ids, options, like.edges if like else None, notes)
    _refuse_rows_that_are_no_nodes(table, edge_list.ends)
    _refuse_unused_options(given, table, described, edge_list)
    description = Description(
        nodes={NODE: described},
        edges={EDGE: edge_list.description},
        encoding=options.encoding,
        is_like=bool(like),
    )
    pa.default_memory_pool().release_unused()
    return build_graph(
        edge_list.ends,
        matrix,
        labels,
        splits,
        name=name,
        classes=description.target.classes,
        directed=options.directed,
        edge_types=edge_list.types,
        edge_weights=edge_list.weights,
        ids=table.ids,
        encoding=description.stored(),
        notes=notes,
        seed=options.seed or 0,
        feature_columns=[encoder.column for encoder in described.features for _ in range(encoder.width)],
        for_training=like is None,
        like=like.info if like else None,
    )


def _fit(nodes: Nodes, options: TableOptions, notes: list[str]) -> Reading:
    """Decide what each column is, and how to encode it."""
    written = nodes.table.select(nodes.columns(options.label, "--label"))
    categorical = nodes.columns(options.categorical, "--categorical")
    rest = nodes.without([*written.column_names, *nodes.columns(options.drop, "--drop")])
    splits, split, others = read_splits(nodes, [c for c in rest if c not in categorical], [], options, notes)
    rest = [column for column in rest if column not in (*split, *others)]
    if taken := [column for column in categorical if column not in rest]:
        raise InputError(f"--categorical names {quoted(taken)}, which --label, --drop or --split names too.")
    labels = read_labels(written, target := fit_labels(written, options, notes), notes)
    if splits is not None and (marks := [target.classes[c] for c in classes_in_no_split(labels, splits)]):
        notes.append(f"Took {quoted(marks)} for no label: it is in no split.")
        target = fit_labels(written, replace(options, unlabelled=[*options.unlabelled, *marks]), [])
        labels = read_labels(written, target, [])
    styles = {column: options.style.over(nodes.styles[column]) for column in rest}
    columns = fit_columns(nodes.table.select(rest), categorical, styles, notes)
    encoders = [column.encoder for column in columns]
    drop = nodes.without([*target.columns, *split, *(encoder.column for encoder in encoders)])
    described = NodeTable(id=nodes.id_column, label=target, features=encoders, split=split, drop=drop)
    return described, columns, labels, splits


def _refuse_unused_options(options: TableOptions, nodes: Nodes, described: NodeTable, edges: Edges) -> None:
    numbers = [encoder for encoder in described.features if encoder.kind == "number"]
    written = [e for e in numbers if is_text(nodes.table[nodes.column(e.column, "")].type)]
    for option, is_used, use in (
        ("id", (options.id or "").isdecimal() or not nodes.id_column.isdecimal(), "named columns"),
        ("encoding", nodes.is_text or edges.is_text or options.splits, "text files"),
        ("decimal", written or edges.weights is not None, "numbers written as text"),
        ("date_order", any(e.style.is_date is not False for e in written), "dates written as text"),
    ):
        if getattr(options, option) and not is_used:
            raise InputError(f"--{option.replace('_', '-')} is for {use}, and there are none. Leave it out.")


def _refuse_rows_that_are_no_nodes(table: Nodes, ends: np.ndarray) -> None:
    """A spreadsheet's row of units or of sums would pass for a node, and spoil the scaling."""
    for row, pattern, kind in (
        (0, r"-+|\(.*\)|\[.*\]|units?", "a row of units"),
        (len(table.ids) - 1, r"(grand )?(totals?|sum|average):?", "a total"),
    ):
        if re.fullmatch(pattern, name := str(table.ids[row]), re.IGNORECASE) and not (ends == row).any():
            raise InputError(
                f"The row {name!r} of {table.name} has no edges and looks like {kind}. "
                "Remove it or, if it is a node, move it among the others."
            )
