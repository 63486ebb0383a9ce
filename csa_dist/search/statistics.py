"""Paired differences between two arms of an experiment, and what may be said of them."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

from pydantic import BaseModel
from scipy.special import stdtrit

CONFIDENCE = 0.95
Outcome = Literal["helps", "hurts", "no detectable difference"]


class Scored(BaseModel):
    """Scores that should be high are fractions, and are shown in points. Errors keep their units."""

    higher_is_better: bool = True

    @property
    def scale(self) -> int:
        return 100 if self.higher_is_better else 1

    def shown(self, value: float, sign: str = "") -> str:
        return format(self.scale * value, sign + (".2f" if self.higher_is_better else ".4g"))


class Spread(Scored):
    mean: float
    deviation: float
    count: int

    def __str__(self) -> str:
        return f"{self.shown(self.mean)} ± {self.shown(self.deviation)}"


class Difference(Scored):
    """An arm's score less its baseline's, with its interval."""

    mean: float
    low: float
    high: float
    pairs: list[float]

    @property
    def outcome(self) -> Outcome:
        if self.low <= 0 <= self.high:
            return "no detectable difference"
        return "helps" if (self.low > 0) == self.higher_is_better else "hurts"

    def __str__(self) -> str:
        mean, low, high = (self.shown(value, "+") for value in (self.mean, self.low, self.high))
        return f"{mean}{' points' * self.higher_is_better}, {CONFIDENCE:.0%} interval {low} to {high}"


def spread(scores: Sequence[float], higher_is_better: bool = True) -> Spread:
    deviation = stdev(scores) if len(scores) > 1 else 0
    return Spread(
        mean=fmean(scores), deviation=deviation, count=len(scores), higher_is_better=higher_is_better
    )


def paired_difference(
    scores: Sequence[float],
    baseline: Sequence[float],
    *,
    comparisons: int = 1,
    overlap: float = 0.0,
    resolution: float = 0.0,
    higher_is_better: bool = True,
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
    return Difference(
        mean=mean, low=mean - margin, high=mean + margin, pairs=pairs, higher_is_better=higher_is_better
    )


def clause(arm: str, difference: Difference, with_figures: bool = True) -> str:
    """Such as "history helps (+1.20 points, 95% interval +0.40 to +2.00)"."""
    makes = "makes " if difference.outcome == "no detectable difference" else ""
    return f"{arm} {makes}{difference.outcome}" + f" ({difference})" * with_figures
