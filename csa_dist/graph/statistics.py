"""Figures that tell a user whether their graph was read as they meant it."""

from itertools import pairwise

import numpy as np

from csa_dist.graph.adjacency import CHUNK
from csa_dist.tasks.classification import UNLABELLED


def edge_homophily(offsets: np.ndarray, neighbours: np.ndarray, labels: np.ndarray | None) -> float | None:
    """Among edges whose ends both have one label, the share whose ends have the same."""
    if labels is None:
        return None
    compact = labels.astype(np.int16)  # half the cache misses
    cuts = np.unique([0, *np.searchsorted(offsets, np.arange(0, len(neighbours), CHUNK)), len(labels)])
    alike = labelled = 0
    for first, last in pairwise(cuts):
        own = np.repeat(compact[first:last], np.diff(offsets[first : last + 1]))
        other = compact.take(neighbours[offsets[first] : offsets[last]])
        both = (own != UNLABELLED) & (other != UNLABELLED)
        labelled += int(np.count_nonzero(both))
        alike += int(np.count_nonzero(both & (own == other)))
    return alike / labelled if labelled else None
