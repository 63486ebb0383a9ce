"""What a prepared graph holds, in words. It needs only the manifest."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from csa_dist.graph.graph import GraphInfo
from csa_dist.quoting import quoted

MAX_LISTED = 12
TASKS = {"multiclass": "multi-class", "binary": "binary", "multilabel": "multi-label"}


def describe(info: GraphInfo) -> str:
    edges = f"{info.num_edges:,}, directed" if info.directed else f"{info.num_edges // 2:,}, undirected"
    classes = [f"{name!r} ({size:,})" for name, size in zip(info.classes, info.class_sizes, strict=True)]
    task = f"{TASKS.get(info.task, info.task)}, " + f"with {info.classes[-1]!r} as the positive: " * (
        info.task == "binary"
    )
    types = [f"{name!r} ({size:,})" for name, size in zip(info.node_types, info.node_type_sizes, strict=True)]
    totals = sum(map(len, info.derivation.node_scales.values()))
    storage = ", stored without their zeros" * info.is_sparse + ", in 16 bits" * info.float16
    node_columns, edge_columns = _columns(info)
    node_columns += [
        f"{len(ids):,} of the ids of {kind!r}" for kind, ids in info.derivation.identities.items() if ids
    ]
    node_columns += [f"{totals:,} totals over each node's edges"] * bool(totals)
    sizes = "{:,} training, {:,} validation and {:,} test nodes".format(*info.split_sizes[0])
    splits = len(info.split_sizes)
    facts = [
        ("Nodes", f"{info.num_nodes:,}, of which {info.num_isolated:,} have no incoming edge"),
        *[("", f"{_shortened(types)}; {info.target_type!r} has the labels")] * bool(types),
        (
            "Edges",
            edges + f", of the types {_shortened([*map(repr, info.edge_types)])}" * bool(info.edge_types),
        ),
        *[("", f"{info.num_edge_features} feature(s) from {quoted(info.edge_columns, MAX_LISTED)}")]
        * bool(info.edge_columns),
        *(("", line) for line in edge_columns),
        ("Features", f"{info.num_features:,}{storage}"),
        *(("", line) for line in node_columns),
        (
            "Amounts" if info.task == "regression" else "Classes",
            f"{len(classes):,}, {task}{_shortened(classes)}",
        ),
        ("Splits", f"{splits}, the first with {sizes}" if splits > 1 else sizes),
    ]
    if info.snapshot_nodes:
        facts.append(
            (
                "Snapshots",
                "training sees {:,} nodes, validation {:,}, and testing all".format(*info.snapshot_nodes),
            )
        )
    if info.homophily is not None:
        facts.append(
            ("Homophily", f"{info.homophily:.2f} of the edges between labelled nodes stay within a class")
        )
    return "\n".join([*(f"{name:<10} {text}" for name, text in facts), *(f"- {note}" for note in info.notes)])


def _columns(info: GraphInfo) -> tuple[list[str], list[str]]:
    """Of the nodes, and of the edges."""
    if info.encoding is None:
        return [], []
    from csa_dist.graph.tables.description import description_of, prefix_of  # pyarrow is slow to import

    def lines(tables: Mapping[str, Any]) -> list[str]:
        named = [
            (e.describe(), prefix_of(name, tables) + e.column)
            for name, table in tables.items()
            for e in table.features
        ]
        groups = groupby(sorted(named, key=itemgetter(0)), itemgetter(0))
        return [f"{_shortened([repr(column) for _, column in alike])}: {text}" for text, alike in groups]

    description = description_of(info)
    return (lines(description.nodes), lines(description.edges)) if description else ([], [])


def _shortened(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + f" and {more:,} more" * (more > 0)
