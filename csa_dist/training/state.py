"""How far a run has come, and what it ends with. Both are plain data that is stored as JSON."""

from typing import Any

from pydantic import BaseModel

EpochRecord = dict[str, Any]
"""A line of metrics.jsonl."""


class RunState(BaseModel):
    step: int = 0
    final_loss: float | None = None
    epoch_sums: list[float] = []  # of the step's figures, over the present epoch
    epoch_seconds: float = 0.0
    best_score: float | None = None
    best_epoch: int | None = None
    stopped_early: bool = False
    records: list[EpochRecord] = []
    step_seconds: list[float] = []  # the latest few
    seconds: dict[str, float] = {}  # by phase


class Result(BaseModel):
    """What result.json holds. Scores are fractions, exact, and from the epoch that validated best."""

    metric: str
    valid: float | None
    test: float | None
    steps: int
    final_loss: float | None
    step_s: float
    epochs: int
    best_epoch: int | None
    stopped_early: bool
    parameters: int
    workers: int
    device: str
    seconds: dict[str, float]
    scores: dict[str, dict[str, float | None]] = {}
    per_class: dict[str, list[dict[str, Any]]] = {}

    def __str__(self) -> str:
        parts = {"valid": self.valid, "test": self.test}
        scores = [f"{part} {self.metric} {score:.4f}" for part, score in parts.items() if score is not None]
        best = f" (epoch {self.best_epoch} of {self.epochs})" if self.best_epoch else ""
        outcome = ", ".join(scores) or f"final loss {self.final_loss:.4f}"
        return f"{outcome}{best}. {self.steps} steps of {self.step_s:.3g} s on {self.workers} worker(s)."
