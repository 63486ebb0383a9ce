"""Splits as rows of `Part`: from a source's node lists or masks, or drawn at random."""

from collections.abc import Iterator

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.graph import Part
from csa_dist.tasks import Task, usual_task

PART_NAMES = {Part.TRAIN: "training", Part.VALID: "validation", Part.TEST: "test"}
DEFAULT_SHARES = (0.6, 0.2, 0.2)


def split_from_nodes(num_nodes: int, train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> np.ndarray:
    """One split from three lists of node numbers, which must not overlap."""
    split = np.zeros(num_nodes, np.uint8)
    for part, nodes in zip(PART_NAMES, (train, valid, test), strict=True):
        outside = nodes[(nodes < 0) | (nodes >= num_nodes)]
        if len(outside):
            raise InputError(
                f"The {PART_NAMES[part]} split names node {outside[0]}, which is out of range: "
                f"the nodes are numbered 0 to {num_nodes - 1}."
            )
        shared = nodes[split[nodes] != Part.UNUSED]
        if len(shared):
            raise InputError(
                f"The {PART_NAMES[Part(split[shared[0]])]} and {PART_NAMES[part]} splits overlap in "
                f"{len(shared):,} node(s), such as number {shared[0]}. Put each node in one of them at most."
            )
        split[nodes] = part
    return split


def split_from_masks(num_nodes: int, train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> np.ndarray:
    """One split from three masks over the nodes, which must not overlap."""
    for name, mask in zip(PART_NAMES.values(), (train, valid, test), strict=True):
        if mask.shape != (num_nodes,) or not np.isin(mask, (0, 1)).all():
            raise InputError(f"The {name} mask must hold True or False for each of the {num_nodes:,} nodes.")
    return split_from_nodes(num_nodes, np.flatnonzero(train), np.flatnonzero(valid), np.flatnonzero(test))


def hold_out_validation(splits: np.ndarray, targets: np.ndarray, task: Task, seed: int) -> Iterator[str]:
    """Where a split has no validation nodes, take a fifth of its training nodes, and say so."""
    for index, split in enumerate(splits):
        if not (split == Part.VALID).any() and len(training := np.flatnonzero(split == Part.TRAIN)):
            held_out = training[stratified_split(targets[training], seed, task=task) == Part.VALID]
            split[held_out] = Part.VALID
            if len(held_out):
                yield f"Split {index} has no validation nodes: held out {len(held_out):,} training node(s)."


def stratified_split(
    labels: np.ndarray,
    seed: int = 0,
    shares: tuple[float, float, float] = DEFAULT_SHARES,
    task: Task | None = None,
) -> np.ndarray:
    """Divide each class by `shares`. Every class trains, and one of three nodes is in every part."""
    kind = task or usual_task(labels)
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(kind.known(labels)))
    strata = kind.strata(labels[nodes])
    order = np.argsort(strata, kind="stable")
    split = np.zeros(len(labels), np.uint8)
    for members in np.split(nodes[order], np.flatnonzero(np.diff(strata[order])) + 1):
        size = len(members)
        valid = max(round(size * shares[1]), 1) if size >= 2 else 0
        test = max(round(size * shares[2]), 1) if size >= 3 else 0
        split[members[:valid]] = Part.VALID
        split[members[valid : valid + test]] = Part.TEST
        split[members[min(valid + test, size - 1) :]] = Part.TRAIN
    return split
