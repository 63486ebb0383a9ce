"""Plain arrays in, a checked `Graph` out. Every importer ends here."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import Edges, build_adjacency
from csa_dist.graph.classes import numbered_like, plain_numbers, without_idle_classes
from csa_dist.graph.graph import Graph, GraphInfo, Part
from csa_dist.graph.leaks import refuse_copies
from csa_dist.graph.splits import PART_NAMES, hold_out_validation, stratified_split
from csa_dist.graph.statistics import edge_homophily
from csa_dist.graph.structure import structural_features
from csa_dist.import_paths import is_import_path
from csa_dist.quoting import quoted
from csa_dist.tasks import Task, task_class, usual_task

if TYPE_CHECKING:
    import pyarrow as pa

MAX_NODES = 2**31 - 1


def build_graph(
    edges: Edges,
    features: np.ndarray | None,
    labels: np.ndarray,
    splits: np.ndarray | None = None,
    *,
    name: str = "graph",
    classes: Sequence[str] | None = None,
    task: str | None = None,
    directed: bool = False,
    edge_types: np.ndarray | None = None,
    edge_weights: np.ndarray | None = None,
    ids: "pa.Array | None" = None,
    encoding: dict[str, Any] | None = None,
    notes: Sequence[str] = (),
    seed: int = 0,
    feature_columns: Sequence[str] | None = None,
    for_training: bool = True,
    like: GraphInfo | None = None,
) -> Graph:
    """Check the arrays and put them in the form that training reads. The arguments are not changed.

    Args:
        edges: [2, edges] node numbers: sources, then targets. Inverses are added unless `directed`.
        features: [nodes, features], or None to derive some from the structure.
        labels: [nodes] class numbers, or [nodes, classes] of 0 and 1. -1, -100 or NaN is unlabelled.
        splits: [splits, nodes] or [nodes] of `Part`, or None for a seeded, stratified 60/20/20 split.
            One with no validation nodes gets some of its training nodes.
        classes: The label that each class number stands for; by default, the number. A class whose
            nodes are in no split is left out, so the graph's `info.classes` may be fewer.
        task: The kind of target, or the import path of a `Task`. By default it follows from `labels`.
        seed: For drawing a split, or validation nodes.
        feature_columns: For each feature, the column of a table that it came from, for messages.
        for_training: False takes the classes and splits as they are, for a graph to predict on.
        like: For a graph to predict on whose labels are bare numbers, the training graph. It settles the
            task, the classes and the direction.
    """
    notes, labels = list(notes), np.asarray(labels)
    features = None if features is None else _checked_features(features)
    num_nodes = len(labels)
    if features is not None and len(features) != num_nodes:
        raise InputError(f"There are {len(features):,} rows of features but {num_nodes:,} of labels.")
    if not 0 < num_nodes <= MAX_NODES:
        raise InputError(f"A graph needs from 1 to {MAX_NODES:,} nodes, and this one has {num_nodes:,}.")
    splits = None if splits is None else _checked_splits(splits, num_nodes)

    if like:
        labels, classes, task, directed = (
            numbered_like(labels, like, notes),
            like.classes,
            like.task,
            like.directed,
        )
    elif classes is None and task is None:
        labels, classes = plain_numbers(labels, splits, notes)
    kind, labels = (task_class(task) if task else usual_task(labels)).read(labels, classes)
    if splits is None:
        splits = stratified_split(labels, seed, task=kind)[None]
        notes.append(f"No split was given: drew a stratified 60/20/20 one with seed {seed}.")
    if (unusable := splits.any(0) & ~kind.known(labels)).any():
        splits[:, unusable] = Part.UNUSED
        notes.append(f"Left {np.count_nonzero(unusable):,} node(s) out of the splits, as they have no label.")
    if for_training:  # also with `like`, so that the training data gives the training graph again
        notes += hold_out_validation(splits, labels, kind, seed)
    if for_training and not like:
        _refuse_empty_training(splits)
        kind, labels = without_idle_classes(kind, labels, splits, classes is not None, notes)
        notes += _scarce_classes(labels, splits[0], kind)
        if features is not None:
            refuse_copies(features, labels, np.flatnonzero(splits.any(0)), feature_columns)

    adjacency = build_adjacency(edges, num_nodes, directed, edge_types, edge_weights)
    if adjacency.self_loops or adjacency.repeats:
        notes.append(
            f"Dropped {adjacency.self_loops:,} self loop(s) and {adjacency.repeats:,} repeated edge(s)."
        )
    if features is None:
        features = structural_features(adjacency.offsets, adjacency.neighbours)
        notes.append(f"There are no features: derived {features.shape[1]} from the graph's structure.")

    info = GraphInfo(
        name=name,
        task=_stored_name(task or kind.name, kind),
        classes=kind.names,
        directed=directed,
        encoding=encoding,
        num_nodes=num_nodes,
        num_edges=len(adjacency.neighbours),
        num_features=features.shape[1],
        split_sizes=[tuple(np.count_nonzero(split == part) for part in PART_NAMES) for split in splits],
        num_isolated=np.count_nonzero(np.diff(adjacency.offsets) == 0),
        class_sizes=kind.sizes(labels).tolist(),
        homophily=edge_homophily(adjacency.offsets, adjacency.neighbours, kind.groups(labels)),
        notes=notes,
    )
    graph = Graph(
        info,
        adjacency.offsets,
        adjacency.neighbours,
        features,
        labels,
        splits,
        adjacency.types,
        adjacency.weights,
        ids,
    )
    return replace(graph, info=info.model_copy(update={"fingerprint": fingerprint(graph)}))


def fingerprint(graph: Graph) -> str:
    """A hash of all that training reads: the arrays and the classes, but not the graph's name or ids."""
    digest = xxhash.xxh3_128(json.dumps(graph.info.classes).encode())
    if is_import_path(graph.info.task):  # the arrays tell the packaged tasks apart
        digest.update(graph.info.task.encode())
    for name, array in graph.arrays().items():
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()


def _scarce_classes(labels: np.ndarray, split: np.ndarray, task: Task) -> Iterator[str]:
    names, sizes, trained = task.names, task.sizes(labels), task.sizes(labels[split == Part.TRAIN])
    for scarce, problem in (
        (sizes == 1, "have only one node"),
        ((sizes > 0) & (trained == 0), "are absent from training, so the model cannot learn them"),
    ):
        if scarce.any():
            yield f"{scarce.sum():,} class(es) {problem}: {quoted(names[c] for c in np.flatnonzero(scarce))}."


def _checked_features(features: np.ndarray) -> np.ndarray:
    features = np.asarray(features)
    if features.ndim == 1:
        features = features[:, None]
    if features.ndim != 2 or not features.size or features.dtype.kind not in "biuf":
        raise InputError(f"Features must be numbers of shape [nodes, features], not {features.shape}.")
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(features, np.float32)
    if not np.isfinite([features.min(), features.max()]).all():
        broken = np.flatnonzero(~np.isfinite(features).all(1))
        raise InputError(
            f"The features of {len(broken):,} node(s) hold NaN or infinity, first in row {broken[0] + 1:,} "
            f"(node {broken[0]}). Fill or remove those values."
        )
    return features


def _stored_name(name: str, task: Task) -> str:
    if name in ("binary", "multiclass"):
        return "binary" if task.width == 2 else "multiclass"
    return name


def _refuse_empty_training(splits: np.ndarray) -> None:
    for index, split in enumerate(splits):
        if not (split == Part.TRAIN).any():
            raise InputError(f"The training split is empty: split {index} has no labelled node to train on.")


def _checked_splits(splits: np.ndarray, num_nodes: int) -> np.ndarray:
    """Returns a copy."""
    splits = np.atleast_2d(splits)
    if splits.ndim != 2 or not len(splits) or splits.shape[1] != num_nodes:
        raise InputError(f"Splits must have the shape [splits, {num_nodes}], not {list(splits.shape)}.")
    if splits.dtype.kind not in "iu" or splits.min() < 0 or splits.max() > Part.TEST:
        raise InputError("Splits must hold 0 (unused), 1 (training), 2 (validation) or 3 (test).")
    return splits.astype(np.uint8, order="C")
