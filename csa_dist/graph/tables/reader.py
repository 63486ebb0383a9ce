"""Node tables and edge lists in, a graph out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError
from csa_dist.graph.build import build_graph
from csa_dist.graph.edges.listing import COUNT, DIRECTION
from csa_dist.graph.graph import Graph
from csa_dist.graph.row_space import NodeType
from csa_dist.graph.tables.description import Description, NodeTable, prefix_of
from csa_dist.graph.tables.edges import EdgeSource, Timeline
from csa_dist.graph.tables.header import Clues
from csa_dist.graph.tables.joining import join_edges
from csa_dist.graph.tables.labels import Target, places_among
from csa_dist.graph.tables.like import Like, settled_options
from csa_dist.graph.tables.names import match_column, require_column
from csa_dist.graph.tables.node_source import NodeSource
from csa_dist.graph.tables.nodes import NodeIds, read_nodes
from csa_dist.graph.tables.options import flag
from csa_dist.graph.tables.plan import COLUMN_LISTS, Plan
from csa_dist.graph.tables.times import UNDATED, periods_of, with_births


def read_tables(plan: Plan, like: Like | None, name: str) -> Graph:
    """Each table is a file, a folder of parts, an Arrow table or a data frame."""
    if not like and any(own.accept_change for own in plan.every()):
        raise InputError("--accept-change applies only with --like.")
    plan, notes = like.settle(plan) if like else plan.in_order(None), list[str]()
    nodes = {kind: _open_nodes(kind, plan, like, notes) for kind, own in plan.nodes.items() if own.table}
    ids = {kind: NodeIds(kind, nodes[kind].nodes if kind in nodes else None) for kind in plan.nodes}
    edges = {
        kind: EdgeSource(plan.completed(own), ids, like.description.edges[kind] if like else None)
        for kind, own in plan.edges.items()
    }
    unkept = _hand_out_columns(plan, nodes, edges, like)
    timeline = _read_targets(nodes, any(source.table.edge_time for source in edges.values()), like, notes)
    dated = timeline.periods if timeline else None

    def encode(periods: Mapping[str, np.ndarray]) -> None:
        for kind, source in nodes.items():
            own = periods.get(kind)
            source.keep_features(
                like.features(kind, source, own, notes) if like else source.fit_features(own, notes), notes
            )
        pa.default_memory_pool().release_unused()

    if dated is None:  # with snapshots, the edges tell which nodes the first one has
        encode({})
    read = [source.read(timeline, prefix_of(kind, edges), notes) for kind, source in edges.items()]
    if like:
        for edge_source, rows in zip(edges.values(), read, strict=True):
            like.compare_edges(edge_source, rows, notes)
        del rows
    listing = join_edges(edges, read, list(ids.values()))
    if like:
        like.compare_ids(edges.values(), notes)
    del read
    ends, starts = np.asarray(listing.ends), np.cumsum([0, *(len(each.ids) for each in ids.values())])
    periods = None
    if dated is not None and listing.periods is not None:
        if not like and listing.periods.min():
            raise InputError(
                "No edge is from before the first cut, so training would see none. Check --edge-time."
            )
        periods = np.concatenate(
            [dated.get(k, np.full(len(each.ids), UNDATED, np.int8)) for k, each in ids.items()]
        )
        periods = with_births(periods, ends, listing.periods)
        encode(dict(zip(ids, np.split(periods, starts[1:-1]), strict=True)))
    for kind, start in zip(ids, starts, strict=False):
        if kind in nodes:
            _refuse_rows_that_are_no_nodes(nodes[kind], ends, start)
    _refuse_unused_options(plan, nodes, edges)

    target, *_ = nodes.values()
    description = Description(
        nodes={kind: nodes[kind].table if kind in nodes else NodeTable() for kind in ids},
        edges={kind: source.table for kind, source in edges.items()},
        cuts=timeline.cuts if timeline else [],
        told=like.description.told if like else sorted(settled_options(plan)),
        is_like=bool(like),
    )
    first, *others = (
        NodeType(k, len(each.ids), nodes[k].features if k in nodes else None, each.ids)
        for k, each in ids.items()
    )
    direction = False if DIRECTION in unkept else plan.shared.keep_direction or None
    pa.default_memory_pool().release_unused()
    assert target.labels is not None
    graph = build_graph(
        replace(listing, direction=direction, count=False if COUNT in unkept else None),
        first.features,
        target.labels,
        target.splits,
        name=name,
        classes=description.target.classes,
        task=description.target.task,
        directed=plan.shared.directed,
        ids=first.ids,
        node_type=first.name,
        other_types=others,
        periods=periods,
        notes=notes,
        seed=target.options.seed or 0,
        feature_columns=[encoder.column for encoder in target.table.features for _ in range(encoder.width)],
        for_training=like is None,
        like=like.info if like else None,
    )
    description.forget_unread(graph.info.derivation.widths)
    for edge_source in () if like else edges.values():
        _refuse_label_on_edges(description.target, edge_source)
    return replace(graph, info=graph.info.model_copy(update={"encoding": description.stored()}))


def _open_nodes(kind: str, plan: Plan, like: Like | None, notes: list[str]) -> NodeSource:
    own, is_labelled = plan.nodes[kind], kind == next(iter(plan.nodes))
    table = like.description.nodes[kind].model_copy(deep=True) if like else NodeTable()
    options = (plan if is_labelled else plan.for_unlabelled()).completed(own)
    if is_labelled and not like and not options.label:
        raise InputError("Name the column to predict with --label.")
    table.encoding, id_column = options.encoding or table.encoding, options.id or table.id
    clues = Clues([[c] for c in (id_column or "id", *options.label, *(e.column for e in table.features))])
    nodes = read_nodes(options.table, id_column, clues, table.encoding)
    table.id = nodes.id_column
    notes += [f"Ids{f' of {kind!r}' * (len(plan.nodes) > 1)} come from column {table.id!r}.", *nodes.notes]
    return NodeSource(nodes, replace(options, encoding=table.encoding), table)


def _hand_out_columns(
    plan: Plan, nodes: Mapping[str, NodeSource], edges: Mapping[str, EdgeSource], like: Like | None
) -> set[str]:
    """Give each table its columns among those that --drop and the like name. Returns those of no table."""
    tables: list[tuple[Any, str, list[str]]] = [(s, s.nodes.name, s.nodes.names) for s in nodes.values()]
    unkept = set()
    for option in COLUMN_LISTS:
        tables[len(nodes) :] = [(source, source.name, source.columns(option)) for source in edges.values()]
        shared, every = getattr(plan.shared, option), [column for *_, columns in tables for column in columns]
        for source, where, columns in tables:
            own = [
                require_column(each, columns, where, flag(option)) for each in getattr(source.options, option)
            ]
            found = filter(None, (match_column(each, columns) for each in shared))
            source.options = replace(source.options, **{option: [*dict.fromkeys([*own, *found])]})
        for missed in (each for each in shared if not any(match_column(each, table[2]) for table in tables)):
            if option == "drop" and (derived := match_column(missed, (COUNT, DIRECTION))):
                unkept.add(derived)
                continue
            for source in nodes.values():
                source.nodes.refuse_id(missed, flag(option))
            require_column(missed, every, " or ".join(table[1] for table in tables[:4]), flag(option))
    for source, _, _ in tables:
        if both := set(source.options.text) & {*source.options.categorical, *source.options.drop}:
            raise InputError(f"--text names {both.pop()!r}, which --categorical or --drop names too.")
    if DIRECTION in unkept and (plan.shared.directed or plan.shared.keep_direction):
        raise InputError("--drop direction contradicts --directed and --keep-direction.")
    if like and (
        (COUNT in unkept and like.info.derivation.counts)
        or (DIRECTION in unkept and like.info.derivation.oriented)
    ):
        raise InputError("The training graph's edges keep their count or direction, so it is not for --drop.")
    return unkept


def _read_targets(
    nodes: Mapping[str, NodeSource], has_edge_times: bool, like: Like | None, notes: list[str]
) -> Timeline | None:
    """Labels, splits and times. None unless the split is by time."""
    target, *others = nodes.values()
    if not like or like.description.cuts:
        target.find_times(bool(target.options.split_at) or has_edge_times)
    cuts = like.targets(target, notes) if like else target.fit_targets(has_edge_times, notes)
    is_date = target.table.time_style.is_date
    for source in others:
        source.find_times(may_be_numbers=True)
        if source.options.split or (
            source.times and not (cuts and has_edge_times and source.times.style.is_date == is_date)
        ):
            raise InputError(
                f"`split` of {source.nodes.name} says when its nodes came to be. That needs a column of "
                "times, a split of the labelled nodes by the same kind of time, and edge_time."
            )
        if not like:
            source.take_features()
    periods = {
        kind: periods_of(source.times.values, cuts) for kind, source in nodes.items() if source.times and cuts
    }
    if has_edge_times and not cuts and not like:
        notes.append("The split is not by time, so training sees the edges of all times.")
    return Timeline(target.table.time, cuts, is_date, periods if has_edge_times else None) if cuts else None


def _refuse_unused_options(
    plan: Plan, nodes: Mapping[str, NodeSource], edges: Mapping[str, EdgeSource]
) -> None:
    def uses(styles: list[Any], is_text: Any, **more: Any) -> dict[str, Any]:
        return {
            "encoding": is_text,
            "decimal": styles,
            "date_order": any(s.is_date is not False for s in styles),
        } | more

    tables = []
    for kind, source in nodes.items():
        has_named_ids = (source.options.id or "").isdecimal() or not source.nodes.id_column.isdecimal()
        has_model = any(encoder.kind == "modelled_text" for encoder in source.table.features)
        is_text = source.nodes.is_text or source.options.splits
        tables.append(
            (plan.nodes[kind], uses(source.written_styles(), is_text, id=has_named_ids, text_model=has_model))
        )
    for kind, edge_source in edges.items():
        written = [
            style for reader in edge_source.readers if reader.is_written for style in reader.styles.values()
        ]
        tables.append((plan.edges[kind], uses(written, any(sheet.is_text for sheet in edge_source.sheets))))
    for option, use in (
        ("id", "named columns"),
        ("encoding", "text files"),
        ("decimal", "numbers written as text"),
        ("date_order", "dates written as text"),
        ("text_model", "the nodes' columns of free text"),
    ):
        is_idle = getattr(plan.shared, option) and not any(used.get(option) for _, used in tables)
        if is_idle or any(getattr(own, option) and not used.get(option) for own, used in tables):
            raise InputError(f"{flag(option)} is for {use}, and there are none. Leave it out.")


def _refuse_label_on_edges(label: Target, source: EdgeSource) -> None:
    """A log often has the column that its nodes' labels were summed up from."""
    for field in source.table.features:
        is_told = field.role or field.column in (*source.options.categorical, *source.options.text)
        words = pa.array(field.words or [], pa.large_string())
        is_alike = field.kind == "number" or (places_among(words, label.classes) >= 0).all()
        if match_column(field.column, label.columns) and is_alike and not is_told:
            raise InputError(
                f"{source.name} has the label's column {field.column!r} too, which gives the label away. "
                f"Add --drop {field.column!r} or, if it is known before the label is, rename it."
            )


def _refuse_rows_that_are_no_nodes(source: NodeSource, ends: np.ndarray, start: int) -> None:
    """A spreadsheet's row of units or of sums would pass for a node, and spoil the scaling."""
    table = source.nodes
    for row, pattern, kind in (
        (0, r"-+|\(.*\)|\[.*\]|units?", "a row of units"),
        (len(table.ids) - 1, r"(grand )?(totals?|sum|average):?", "a total"),
    ):
        if (
            re.fullmatch(pattern, name := str(table.ids[row]), re.IGNORECASE)
            and not (ends == start + row).any()
        ):
            raise InputError(
                f"The row {name!r} of {table.name} has no edges and looks like {kind}. "
                "Remove it or, if it is a node, move it among the others."
            )
