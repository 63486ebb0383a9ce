"""A node table and an edge list in, a graph out."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.classes import classes_in_no_split
from csa_dist.graph.graph import Graph, Part
from csa_dist.graph.splits import labelled_nodes, stratified_split
from csa_dist.graph.tables import user_splits
from csa_dist.graph.tables.cells import guess_decimal_mark
from csa_dist.graph.tables.edges import read_edges
from csa_dist.graph.tables.encoding import Encoding, read_encoding
from csa_dist.graph.tables.features import apply_features, fit_features
from csa_dist.graph.tables.labels import Target, fit_labels, read_labels
from csa_dist.graph.tables.names import match_column
from csa_dist.graph.tables.nodes import NodeTable, read_nodes
from csa_dist.graph.tables.options import TableOptions
from csa_dist.quoting import quoted
from csa_dist.tasks.classification import UNLABELLED

SETTLED_BY_LIKE = ("categorical", "positive", "label_separator", "keep_label_case")


def read_tables(nodes: Any, edges: Any, options: TableOptions, name: str = "tables") -> Graph:
    """Each table is a file, a folder of parts, an Arrow table or a data frame."""
    options, like = _settle(options)
    notes: list[str] = []
    table = read_nodes(nodes, options.id, options.label, options.encoding, like.id_column if like else "id")
    notes.append(f"Ids come from column {table.id_column!r}.")
    dropped = [table.column(wanted, "--drop") for wanted in options.drop]
    target, labels, label_columns = _labels(table, options, like, notes)
    rest = table.table.drop_columns(list({*dropped, *label_columns}))
    splits, split_columns = _splits(table, rest, labels, options, notes)
    if not like and (unsplit := [target.classes[c] for c in classes_in_no_split(labels, splits)]):
        notes.append(f"Took {quoted(unsplit)} for no label: it is in no split.")
        target, labels, _ = _labels(
            table, replace(options, unlabelled=(*options.unlabelled, *unsplit)), None, []
        )
    rest = rest.select([column for column in rest.column_names if column not in split_columns])

    edge_list = read_edges(edges, table.ids, options, like.edge_types if like else None, notes)
    _refuse_rows_that_are_no_nodes(table, edge_list.ends)
    decimal = options.decimal or guess_decimal_mark(rest, table.separator)
    if like:
        used = [table.column(encoder.column, "a feature of the training graph") for encoder in like.features]
        if needed := [column for column in dropped if column in used]:
            raise InputError(f"--drop names {quoted(needed)}, which the training graph has as a feature.")
        if unused := [column for column in rest.column_names if column not in used]:
            notes.append(
                f"Left out {len(unused)} column(s) that the training graph does not use: "
                f"{quoted(unused, 10)}."
            )
        encoding, features = like, apply_features(table.table.select(used), like.features, decimal, notes)
    else:
        categorical = [table.column(wanted, "--categorical") for wanted in options.categorical]
        encoders, features = fit_features(rest, categorical, decimal, notes)
        encoding = Encoding(
            id_column=table.id_column,
            target=target,
            features=encoders,
            edge_type_column=options.edge_type,
            edge_types=edge_list.type_names,
            edge_weight_column=options.edge_weight,
        )
    ids = table.ids.values
    del table, rest  # the columns are as large as the features, and sorting the edges needs their room
    pa.default_memory_pool().release_unused()
    return build_graph(
        edge_list.ends,
        features,
        labels,
        splits,
        name=name,
        classes=target.classes,
        directed=options.directed,
        edge_types=edge_list.types,
        edge_weights=edge_list.weights,
        ids=ids,
        encoding=encoding.model_dump(mode="json"),
        notes=notes,
        seed=options.seed,
        feature_columns=[encoder.column for encoder in encoding.features for _ in range(encoder.width)],
        for_training=like is None,
    )


def _settle(options: TableOptions) -> tuple[TableOptions, Encoding | None]:
    """Check the options, and complete them from the training graph if there is one."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal is . or , and not {options.decimal!r}.")
    if options.seed < 0:
        raise InputError("--seed cannot be negative.")
    if options.split and options.splits:
        raise InputError("Give --split for columns of the node table or --splits for tables, not both.")
    if options.like is None:
        if not options.label:
            raise InputError("Name the column to predict with --label.")
        return options, None
    info, like = read_encoding(options.like)
    contradicted = [name for name in SETTLED_BY_LIKE if getattr(options, name)]
    contradicted += ["directed"] * (options.directed and not info.directed)
    contradicted += ["edge_type"] * bool(options.edge_type and not like.edge_type_column)
    contradicted += ["edge_weight"] * bool(options.edge_weight and not like.edge_weight_column)
    if contradicted:
        raise InputError(
            f"--{contradicted[0].replace('_', '-')} is settled by the graph that --like names. Leave it out."
        )
    settled = replace(
        options,
        directed=info.directed,
        edge_type=options.edge_type or like.edge_type_column,
        edge_weight=options.edge_weight or like.edge_weight_column,
    )
    return settled, like


def _labels(
    table: NodeTable, options: TableOptions, like: Encoding | None, notes: list[str]
) -> tuple[Target, np.ndarray, list[str]]:
    columns = list(dict.fromkeys(table.column(wanted, "--label") for wanted in options.label))
    if like is None:
        return *fit_labels(table.table.select(columns), options, notes), columns
    target = like.target.model_copy(update={"unlabelled": [*like.target.unlabelled, *options.unlabelled]})
    present = [found for name in target.columns if (found := match_column(name, table.table.column_names))]
    columns = present if set(columns) <= set(present) else columns
    if len(columns) == len(target.columns):
        return target, read_labels(table.table.select(columns), target, notes), columns
    if options.label:
        raise InputError(
            f"The training graph's labels are in {quoted(target.columns)}. Name as many columns."
        )
    shape = (
        (len(table.ids.values),) if target.form == "single" else (len(table.ids.values), len(target.classes))
    )
    return target, np.full(shape, UNLABELLED, np.int8), columns


def _splits(
    table: NodeTable, rest: pa.Table, labels: np.ndarray, options: TableOptions, notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    """The splits, and the columns that describe splits, used or not, which are never features."""
    named = [table.column(wanted, "--split") for wanted in options.split]
    found, masks = user_splits.split_columns(rest), user_splits.mask_columns(rest)
    columns = [*named, *found, *masks.values()]
    if options.splits:
        splits = user_splits.from_tables(options.splits, table, options.encoding)
    elif named or found:
        splits = np.stack([user_splits.from_words(table.table[name], name) for name in named or found])
        notes.append(f"Splits come from the column(s) {quoted(named or found)}.")
    elif masks:
        splits = user_splits.from_masks(rest, masks)[None]
        notes.append(f"The split comes from the column(s) {quoted(masks.values())}.")
    elif options.like is not None:
        return np.where(labelled_nodes(labels), Part.TEST, Part.UNUSED), columns
    else:
        notes.append(f"No split was given: drew a stratified 60/20/20 one with seed {options.seed}.")
        return stratified_split(labels, options.seed), columns
    return splits, columns


def _refuse_rows_that_are_no_nodes(table: NodeTable, ends: np.ndarray) -> None:
    """A spreadsheet's row of units or of sums would pass for a node, and spoil the scaling."""
    last = len(table.ids.values) - 1
    suspects = (
        (0, r"-+|\(.*\)|\[.*\]|units?", "a row of units"),
        (last, r"(grand )?(totals?|sum|average):?", "a total"),
    )
    for row, pattern, kind in suspects if table.separator else ():
        name = str(table.ids.values[row])
        if re.fullmatch(pattern, name, re.IGNORECASE) and not (ends == row).any():
            raise InputError(
                f"The row {name!r} of {table.name} has no edges and looks like {kind}. "
                "Remove it or, if it is a node, move it among the others."
            )
