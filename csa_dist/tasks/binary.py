"""One of two classes for each node. The second is the positive one."""

from collections.abc import Iterator

import numpy as np

from csa_dist.tasks.classification import DECIDING, RANKING
from csa_dist.tasks.multiclass import Multiclass


class Binary(Multiclass):
    name = "binary"
    metrics = RANKING | DECIDING  # a rare positive class cannot fool a ranking

    @property
    def reported(self) -> list[str]:
        return list(self.metrics)

    def truths(self, targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        yield 1, targets == 1
