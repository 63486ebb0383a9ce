"""One of two classes for each node. The second is the positive one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from csa_dist.tasks.classification import DECIDING, RANKING, calibration_bins
from csa_dist.tasks.multiclass import Multiclass
from csa_dist.tasks.thresholds import MOST_POINTS, Thresholded


class Binary(Thresholded, Multiclass):
    name = "binary"
    metrics = RANKING | DECIDING  # a rare positive class cannot fool a ranking

    @property
    def reported(self) -> list[str]:
        return list(self.metrics)

    def decisions(self, estimates: np.ndarray) -> np.ndarray:
        return self.flags(estimates)[:, 1].astype(np.int64)

    def details(self, estimates: np.ndarray, targets: np.ndarray) -> dict[str, list[Any]]:
        return super().details(estimates, targets) | {
            "calibration": calibration_bins(estimates[:, 1], targets == 1),
            "precision_recall": [
                p for cuts in self.cuts(estimates, targets).values() for p in cuts.frontier(MOST_POINTS)
            ],
        }

    def truths(self, targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        yield 1, targets == 1
