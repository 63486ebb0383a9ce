"""Paired differences between two arms of an experiment, and what may be said of them."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

CONFIDENCE = 0.95
Outcome = Literal["helps", "hurts", "no difference that matters", "inconclusive"]
MATTERS = 0.005
"""Half a point, or that share of an error."""
MOST_PAIRS = 1000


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
    matters: float = MATTERS
    pairs_to_settle: int | None = None  # None if no number that could be run would do

    @property
    def is_clear(self) -> bool:
        return not self.low <= 0 <= self.high

    @property
    def outcome(self) -> Outcome:
        if self.is_clear:
            return "helps" if (self.low > 0) == self.higher_is_better else "hurts"
        return "no difference that matters" if max(-self.low, self.high) <= self.matters else "inconclusive"

    @property
    def doubts(self) -> str:
        """What an inconclusive one leans toward, and what would settle it."""
        worse = sum(pair != 0 and (pair < 0) == self.higher_is_better for pair in self.pairs)
        more = (
            f"about {self.pairs_to_settle} would settle it"
            if self.pairs_to_settle
            else "more would not settle it"
        )
        return f"it was worse in {worse} of {len(self.pairs)} pairs, and {more}"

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
    mean, matters = fmean(pairs), MATTERS * (1 if higher_is_better else abs(fmean(baseline)))
    counts = np.arange(len(pairs), max(len(pairs), MOST_PAIRS) + 1)
    quantiles = stdtrit(counts - 1, 1 - (1 - CONFIDENCE) / (2 * comparisons))
    margins = quantiles * deviation * np.sqrt(1 / counts + overlap)
    settling = counts[margins < max(abs(mean), matters - abs(mean))]
    return Difference(
        mean=mean,
        low=mean - margins[0],
        high=mean + margins[0],
        pairs=pairs,
        matters=matters,
        pairs_to_settle=int(settling[0]) if len(settling) else None,
        higher_is_better=higher_is_better,
    )


def clause(arm: str, difference: Difference, with_figures: bool = True) -> str:
    """Such as "history helps (+1.20 points, 95% interval +0.40 to +2.00)"."""
    outcome = difference.outcome
    verb = {"no difference that matters": "makes ", "inconclusive": "is "}.get(outcome, "")
    notes = [str(difference)] * with_figures + [difference.doubts] * (outcome == "inconclusive")
    return f"{arm} {verb}{outcome}" + f" ({'; '.join(notes)})" * bool(notes)
