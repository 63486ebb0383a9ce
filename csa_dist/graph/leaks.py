"""Refusing features that are the label in another spelling.

A copy is exact: its features are constant within each class, and together tell all classes apart. An easy
task's features still vary within a class.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from csa_dist.errors import InputError
from csa_dist.quoting import quoted

BY_CHANCE = 1e-6
"""A match that shuffled labels would give more often than this, as in a tiny table, proves nothing."""
CELLS_AT_ONCE = 1 << 22


def refuse_copies(
    features: np.ndarray, targets: np.ndarray, nodes: np.ndarray, columns: Sequence[str] | None
) -> None:
    """Judge by `nodes`. `columns` names the table's column that each feature came from."""
    by_target = targets[nodes].reshape(len(nodes), -1).T
    for target in by_target:
        copies = _copies(features, nodes, target, tries=features.shape[1] * len(by_target))
        if not len(copies):
            continue
        problem = (
            f"for all {len(nodes):,} nodes in the splits, so every score would be perfect and mean nothing"
        )
        if columns is None:
            raise InputError(
                f"Feature column(s) {quoted(copies.tolist(), 10)}, counted from 0, copy the label {problem}. "
                "Remove them from the features: a Data object's x, or OGB's node-feat."
            )
        names = list(dict.fromkeys(columns[index] for index in copies))
        options = " ".join(f"--drop {name!r}" for name in names[:10])
        raise InputError(f"Column(s) {quoted(names, 10)} copy the label {problem}. Add {options}.")


def _copies(features: np.ndarray, nodes: np.ndarray, target: np.ndarray, tries: int) -> np.ndarray:
    """The features that make up a copy of `target`, which has a value for each of `nodes`."""
    _, firsts, classes, sizes = np.unique(target, return_index=True, return_inverse=True, return_counts=True)
    examples, none = nodes[firsts], np.empty(0, int)
    if (evidence := _log_partitions(sizes) + math.log(BY_CHANCE)) < math.log(tries):
        return none
    by_class = features[examples]
    suspects = np.flatnonzero((by_class != by_class[0]).any(0))
    for rows in _chunks(len(nodes), features.shape[1]):
        expected = by_class[np.ix_(classes[rows], suspects)]
        suspects = suspects[(features[np.ix_(nodes[rows], suspects)] == expected).all(0)]
        if not len(suspects):
            return none
    tells_apart = len(np.unique(by_class[:, suspects], axis=0)) == len(sizes)
    picks = min(len(suspects), len(sizes) - 1)
    return suspects if tells_apart and evidence >= picks * math.log(tries) else none


def _log_partitions(sizes: np.ndarray) -> float:
    """At least how many ways there are to divide the nodes into groups of these sizes, as a logarithm."""
    return math.lgamma(sizes.sum() + 1) - sum(map(math.lgamma, sizes + 1)) - math.lgamma(len(sizes) + 1)


def _chunks(rows: int, width: int) -> Iterator[slice]:
    """Growing, since a few rows clear nearly every feature."""
    start, size = 0, 64
    while start < rows:
        yield slice(start, start + size)
        start, size = start + size, max(64, min(2 * size, CELLS_AT_ONCE // width))
