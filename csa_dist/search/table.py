"""trials.parquet: a row for each trial or run."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from csa_dist.config import flatten
from csa_dist.search.trial import Trial


def to_parquet(trials: Sequence[Trial], keys: Sequence[str]) -> bytes:
    """After the outcome comes a column for each of `keys`, null where it did not apply."""
    rows = [_row(trial, keys) for trial in sorted(trials, key=lambda trial: trial.name)]
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), buffer)
    return bytes(buffer.getvalue())


def _row(trial: Trial, keys: Sequence[str]) -> dict[str, Any]:
    values = flatten(trial.config.model_dump(mode="json")) if trial.scores_test else trial.settings
    return {
        "trial": trial.name,
        "status": trial.status,
        "valid": trial.valid,
        **({"test": trial.result.test if trial.result else None} if trial.scores_test else {}),
        "epochs": len(trial.records),
        "best_epoch": trial.result.best_epoch if trial.result else None,
        "seconds": trial.seconds,
        "error": trial.error,
        **{key: values.get(key) for key in keys},
    }
