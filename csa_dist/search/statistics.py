"""Paired differences between two arms of an experiment, and what may be said of them."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

from pydantic import BaseModel
from scipy.special import stdtrit

CONFIDENCE = 0.95
Outcome = Literal["helps", "hurts", "no detectable difference"]


class Spread(BaseModel):
    mean: float
    deviation: float
    count: int

    def __str__(self) -> str:
        return f"{100 * self.mean:.2f} ± {100 * self.deviation:.2f}"


class Difference(BaseModel):
    """An arm's score less its baseline's, as a fraction, with its interval."""

    mean: float
    low: float
    high: float
    pairs: list[float]

    @property
    def outcome(self) -> Outcome:
        return "helps" if self.low > 0 else "hurts" if self.high < 0 else "no detectable difference"

    def __str__(self) -> str:
        interval = f"{100 * self.low:+.2f} to {100 * self.high:+.2f}"
        return f"{100 * self.mean:+.2f} points, {CONFIDENCE:.0%} interval {interval}"


def spread(scores: Sequence[float]) -> Spread:
    return Spread(mean=fmean(scores), deviation=stdev(scores) if len(scores) > 1 else 0, count=len(scores))


def paired_difference(
    scores: Sequence[float],
    baseline: Sequence[float],
    *,
    comparisons: int = 1,
    overlap: float = 0.0,
    resolution: float = 0.0,
) -> Difference:
    """Student's interval for the mean of `scores - baseline`. It needs two pairs or more.

    Args:
        comparisons: How many intervals are read together. Each is widened (Bonferroni), so that all of
            them hold at once with 95% confidence.
        overlap: For pairs that are random splits of the same nodes, test nodes over training nodes. Such
            pairs are correlated, and Nadeau and Bengio's (2003) correction adds this to 1 / pairs.
        resolution: The step that a score moves in: 1 / test nodes. On a small test set a few pairs can
            agree exactly by chance, so their deviation is taken to be at least that of rounding two scores.
    """
    pairs = [score - base for score, base in zip(scores, baseline, strict=True)]
    deviation = max(stdev(pairs), resolution / math.sqrt(6))
    quantile = stdtrit(len(pairs) - 1, 1 - (1 - CONFIDENCE) / (2 * comparisons))
    mean, margin = fmean(pairs), quantile * deviation * math.sqrt(1 / len(pairs) + overlap)
    return Difference(mean=mean, low=mean - margin, high=mean + margin, pairs=pairs)


def clause(arm: str, difference: Difference, with_figures: bool = True) -> str:
    """Such as "history helps (+1.20 points, 95% interval +0.40 to +2.00)"."""
    makes = "makes " if difference.outcome == "no detectable difference" else ""
    return f"{arm} {makes}{difference.outcome}" + f" ({difference})" * with_figures
