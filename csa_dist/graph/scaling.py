"""How numbers of any size become features of about size one."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

CLIP = 10.0
"""Scaled numbers stay within this many deviations, however far out a newer graph's are."""
HEAVY_TAIL_KURTOSIS = 10.0
LEAST_LOG_DEVIATION = 0.3

Nature = Literal["any", "mostly zero", "logarithm"]


class Scale(BaseModel):
    """(x - mean) / deviation, after asinh((x - centre) / unit) if the numbers have a heavy tail."""

    centre: float = 0.0
    unit: float | None = None
    mean: float = 0.0
    deviation: float = 1.0

    def scaled(self, values: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """`fill` stands for NaN and infinity."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (self.compressed(values) - self.mean) / self.deviation
        np.copyto(scaled, fill, where=~np.isfinite(values))
        return np.clip(scaled, -CLIP, CLIP, out=scaled)

    def compressed(self, values: np.ndarray) -> np.ndarray:
        if self.unit is None:
            return values
        with np.errstate(over="ignore"):
            return np.arcsinh((values - self.centre) / self.unit)


def fit_scale(values: np.ndarray, nature: Nature = "any") -> Scale | None:
    """None if the finite values are all the same. 0 and 1 stay as they are.

    What is mostly zero stays so. Logarithms of counts that hardly vary are not blown up, or one more edge
    would make a node an outlier.
    """
    finite = np.isfinite(values)
    known = (values if finite.all() else values[finite]).astype(np.float64, copy=False)
    if not len(known) or (low := known.min()) == (high := known.max()):
        return None
    if (low, high) == (0, 1) and not ((known > 0) & (known < 1)).any():
        return Scale()
    if nature == "logarithm":
        return Scale(mean=float(known.mean()), deviation=max(float(known.std()), LEAST_LOG_DEVIATION))
    if nature == "mostly zero":
        return Scale(deviation=float(np.sqrt(np.square(known).sum() / np.count_nonzero(known))))
    scale = Scale()
    scale.mean, scale.deviation, kurtosis = _moments(known)
    if kurtosis > HEAVY_TAIL_KURTOSIS:
        scale.centre = float(np.median(known))
        scale.unit = float(np.median(np.abs(known[known != scale.centre] - scale.centre)))
        scale.mean, scale.deviation, _ = _moments(scale.compressed(known).clip(-1e3, 1e3))
    return scale


def _moments(values: np.ndarray) -> tuple[float, float, float]:
    """Mean, deviation and kurtosis, in units of the largest value so that nothing overflows."""
    size = max(-values.min(), values.max())
    squares = values / size
    mean = squares.mean()
    np.square(np.subtract(squares, mean, out=squares), out=squares)
    variance = squares.mean()
    kurtosis = np.square(squares, out=squares).mean() / variance**2
    return float(mean * size), float(variance**0.5 * size), float(kurtosis)
