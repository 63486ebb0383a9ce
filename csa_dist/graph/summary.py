"""What a prepared graph holds, in words. It needs only the manifest."""

from itertools import groupby

from csa_dist.graph.graph import GraphInfo

MAX_LISTED = 12
TASKS = {"multiclass": "multi-class", "binary": "binary", "multilabel": "multi-label"}


def describe(info: GraphInfo) -> str:
    edges = f"{info.num_edges:,}, directed" if info.directed else f"{info.num_edges // 2:,}, undirected"
    classes = [f"{name!r} ({size:,})" for name, size in zip(info.classes, info.class_sizes, strict=True)]
    task = f"{TASKS.get(info.task, info.task)}, " + f"with {info.classes[-1]!r} as the positive: " * (
        info.task == "binary"
    )
    sizes = "{:,} training, {:,} validation and {:,} test nodes".format(*info.split_sizes[0])
    splits = len(info.split_sizes)
    facts = [
        ("Nodes", f"{info.num_nodes:,}, of which {info.num_isolated:,} have no incoming edge"),
        ("Edges", edges),
        ("Features", f"{info.num_features:,}"),
        *(("", line) for line in _columns(info)),
        ("Classes", f"{len(classes):,}, {task}{_shortened(classes)}"),
        ("Splits", f"{splits}, the first with {sizes}" if splits > 1 else sizes),
    ]
    if info.homophily is not None:
        facts.append(
            ("Homophily", f"{info.homophily:.2f} of the edges between labelled nodes stay within a class")
        )
    return "\n".join([*(f"{name:<10} {text}" for name, text in facts), *(f"- {note}" for note in info.notes)])


def _columns(info: GraphInfo) -> list[str]:
    if info.encoding is None:
        return []
    from csa_dist.graph.tables.description import description_of  # pyarrow is slow to import

    tables = description.nodes.values() if (description := description_of(info)) else ()
    encoders = sorted((encoder for table in tables for encoder in table.features), key=lambda e: e.describe())
    return [
        f"{_shortened([repr(encoder.column) for encoder in alike])}: {text}"
        for text, alike in groupby(encoders, lambda encoder: encoder.describe())
    ]


def _shortened(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + f" and {more:,} more" * (more > 0)
