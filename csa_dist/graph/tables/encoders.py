"""How one column becomes features. An encoder is plain data, stored so that a newer graph is read alike."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

CLIP = 10.0
"""Scaled numbers stay within this many deviations, however far out a newer graph's are."""
HEAVY_TAIL_KURTOSIS = 10.0
MAX_CATEGORIES = 100


class Number(BaseModel):
    """(x - mean) / deviation, after asinh((x - centre) / unit) if the column has a heavy tail."""

    kind: Literal["number"] = "number"
    column: str
    centre: float = 0.0
    unit: float | None = None
    mean: float = 0.0
    deviation: float = 1.0
    fill: float = 0.0
    flags_empty: bool = False

    @classmethod
    def fit(cls, column: str, values: np.ndarray) -> "Number | None":
        """None if every node has the same value."""
        finite = np.isfinite(values)
        known = values if finite.all() else values[finite]
        encoder = cls(column=column, flags_empty=len(known) < len(values))
        if not len(known):
            return None
        low, high = known.min(), known.max()
        if low == high:
            return encoder.model_copy(update={"mean": float(low)}) if encoder.flags_empty else None
        if (low, high) == (0, 1) and not ((known > 0) & (known < 1)).any():
            return encoder.model_copy(update={"fill": float(known.mean())})
        mean, deviation, kurtosis = _moments(known)
        if kurtosis > HEAVY_TAIL_KURTOSIS:
            encoder.centre = float(np.median(known))
            encoder.unit = float(np.median(np.abs(known[known != encoder.centre] - encoder.centre)))
            mean, deviation, _ = _moments(encoder._compressed(known))
        encoder.mean, encoder.deviation = mean, deviation
        return encoder

    @property
    def width(self) -> int:
        return 1 + self.flags_empty

    def describe(self) -> str:
        if (self.mean, self.deviation, self.unit) == (0, 1, None):
            text = "number, as it is"
        else:
            text = "number, standardised" if self.unit is None else "number, log-scaled and standardised"
        return text + ", with a flag for empty cells" * self.flags_empty

    def encode(self, values: np.ndarray, out: np.ndarray) -> int:
        """Fill `out`, which is zeros. Returns how many cells were imputed."""
        empty = ~np.isfinite(values)
        with np.errstate(over="ignore"):
            scaled = (self._compressed(values) - self.mean) / self.deviation
        scaled[empty] = self.fill
        out[:, 0] = np.clip(scaled, -CLIP, CLIP, out=scaled)
        if self.flags_empty:
            out[:, 1] = empty
        return int(np.count_nonzero(empty))

    def _compressed(self, values: np.ndarray) -> np.ndarray:
        if self.unit is None:
            return values
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((values - self.centre) / self.unit, -1e300, 1e300))


class Embedding(BaseModel):
    """Centred, and divided by one deviation for all places, which keeps distances in proportion."""

    kind: Literal["embedding"] = "embedding"
    column: str
    mean: list[float]
    deviation: float

    @classmethod
    def fit(cls, column: str, values: np.ndarray) -> "Embedding":
        count, total, squares = (np.zeros(values.shape[1]) for _ in range(3))
        for rows in _row_chunks(values):
            finite = np.isfinite(values[rows])
            count += finite.sum(0)
            total += np.where(finite, values[rows], 0).sum(0, dtype=np.float64)
        mean = total / np.maximum(count, 1)
        for rows in _row_chunks(values):
            squares += np.square(np.where(np.isfinite(values[rows]), values[rows] - mean, 0)).sum(0)
        deviation = float(np.sqrt(squares.sum() / max(count.sum(), 1)))
        return cls(column=column, mean=mean.tolist(), deviation=deviation or 1.0)

    @property
    def width(self) -> int:
        return len(self.mean)

    def describe(self) -> str:
        return f"embedding of {self.width} numbers, centred and scaled"

    def encode(self, values: np.ndarray, out: np.ndarray) -> int:
        imputed, mean, limit = 0, np.array(self.mean), CLIP * self.width**0.5
        for rows in _row_chunks(values):
            finite = np.isfinite(values[rows])
            out[rows] = np.where(finite, (values[rows] - mean) / self.deviation, 0).clip(-limit, limit)
            imputed += int(np.count_nonzero(~finite.all(1)))
        return imputed


class Category(BaseModel):
    """A feature for each of the commonest values. Any other value, or none, is all zeros."""

    kind: Literal["category"] = "category"
    column: str
    values: list[str]
    distinct: int

    @classmethod
    def fit(cls, column: str, words: pa.Array) -> "Category":
        counts = pc.value_counts(_flattened(words)[1].drop_null())
        table = pa.table(counts.flatten(), ["value", "count"])
        commonest = table.sort_by([("count", "descending"), ("value", "ascending")])["value"][:MAX_CATEGORIES]
        return cls(column=column, values=sorted(commonest.to_pylist()), distinct=len(counts))

    @property
    def width(self) -> int:
        return len(self.values)

    def describe(self) -> str:
        if self.width < self.distinct:
            return f"category, one-hot over the commonest {self.width} of {self.distinct:,} values"
        return f"category, one-hot over {self.width} values"

    def encode(self, words: pa.Array, out: np.ndarray) -> int:
        rows, flat = _flattened(words)
        places = np.asarray(pc.index_in(flat, pa.array(self.values, flat.type)).fill_null(-1))
        out[rows[places >= 0], places[places >= 0]] = 1
        return int(np.count_nonzero(~out.any(1)))


Encoder = Annotated[Number | Embedding | Category, Field(discriminator="kind")]


def _moments(values: np.ndarray) -> tuple[float, float, float]:
    """Mean, deviation and kurtosis, in units of the largest value so that nothing overflows."""
    size = max(-values.min(), values.max())
    squares = values / size
    mean = squares.mean()
    np.square(np.subtract(squares, mean, out=squares), out=squares)
    variance = squares.mean()
    kurtosis = np.square(squares, out=squares).mean() / variance**2
    return float(mean * size), float(variance**0.5 * size), float(kurtosis)


def _row_chunks(values: np.ndarray) -> list[slice]:
    step = max((1 << 18) // values.shape[1], 1)
    return [slice(start, start + step) for start in range(0, len(values), step)]


def _flattened(words: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each word with its row, from a column of words or of lists of them."""
    if pa.types.is_nested(words.type):
        return np.asarray(pc.list_parent_indices(words)), words.flatten()
    return np.arange(len(words)), words
