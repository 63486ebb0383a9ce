"""Refusing features that are the label in another spelling.

A copy is exact: its features are constant within each class, and together tell all classes apart. An easy
task's features still vary within a class. A copy of an amount is in other units: it never falls as the amount
rises, or never rises.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.feature_table import Matrix, dense
from csa_dist.quoting import quoted

BY_CHANCE = 1e-6
"""A match that shuffled labels would give more often than this, as in a tiny table, proves nothing."""
CELLS_AT_ONCE = 1 << 22
FIRST_LOOK, FEWEST_STEPS = 256, 10


def refuse_copies(
    features: Matrix, targets: np.ndarray, nodes: np.ndarray, columns: Sequence[str] | None
) -> None:
    """Judge by `nodes`. `columns` names the table's column that each feature came from."""
    by_target = targets[nodes].reshape(len(nodes), -1).T
    for target in by_target:
        known, find = target == target, _rescaled if target.dtype.kind == "f" else _copies
        copies = find(features, nodes[known], target[known], tries=features.shape[1] * len(by_target))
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


def _copies(features: Matrix, nodes: np.ndarray, target: np.ndarray, tries: int) -> np.ndarray:
    """The features that make up a copy of `target`, which has a value for each of `nodes`."""
    _, firsts, classes, sizes = np.unique(target, return_index=True, return_inverse=True, return_counts=True)
    examples, none = nodes[firsts], np.empty(0, int)
    if (evidence := _log_partitions(sizes) + math.log(BY_CHANCE)) < math.log(tries):
        return none
    by_class = features[examples]
    suspects = np.flatnonzero((by_class != by_class[np.zeros(len(sizes), int)]).sum(0))
    for rows in _chunks(len(nodes), features.shape[1] if isinstance(features, np.ndarray) else FIRST_LOOK):
        differs = features[nodes[rows]][:, suspects] != by_class[classes[rows]][:, suspects]
        if not len(suspects := suspects[differs.sum(0) == 0]):
            return none
    tells_apart = len(np.unique(dense(by_class[:, suspects]), axis=0)) == len(sizes)
    picks = min(len(suspects), len(sizes) - 1)
    return suspects if tells_apart and evidence >= picks * math.log(tries) else none


def _rescaled(features: Matrix, nodes: np.ndarray, amounts: np.ndarray, tries: int) -> np.ndarray:
    """The features that are `amounts` in other units, however they were rounded."""
    _, sizes = np.unique(amounts, return_counts=True)
    if len(sizes) <= 2:
        return _copies(features, nodes, amounts, tries)
    if _log_partitions(sizes) + math.lgamma(len(sizes) + 1) + math.log(BY_CHANCE / 2) < math.log(tries):
        return np.empty(0, int)
    order = np.argsort(amounts, kind="stable")
    nodes, amounts = nodes[order], amounts[order]

    def keep_order(rows: slice, columns: np.ndarray) -> np.ndarray:
        values = dense(features[nodes[rows]][:, columns] if rows.step else features[:, columns][nodes])
        starts = np.unique(amounts[rows], return_index=True)[1]
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        is_monotonic = (low[1:] >= high[:-1]).all(0) | (high[1:] <= low[:-1]).all(0)
        steps = 1 if rows.step else min(FEWEST_STEPS, len(sizes)) - 1
        return columns[is_monotonic & ((low[1:] != low[:-1]).sum(0) >= steps)]

    suspects = keep_order(slice(None, None, len(nodes) // FIRST_LOOK + 1), np.arange(features.shape[1]))
    return np.array([column for column in suspects if len(keep_order(slice(None), column[None]))], int)


def _log_partitions(sizes: np.ndarray) -> float:
    """At least how many ways there are to divide the nodes into groups of these sizes, as a logarithm."""
    return math.lgamma(sizes.sum() + 1) - sum(map(math.lgamma, sizes + 1)) - math.lgamma(len(sizes) + 1)


def _chunks(rows: int, width: int) -> Iterator[slice]:
    """Growing, since a few rows clear nearly every feature."""
    start, size = 0, 64
    while start < rows:
        yield slice(start, start + size)
        start, size = start + size, max(64, min(2 * size, CELLS_AT_ONCE // width))
