"""How far a study has come."""

import time
from datetime import timedelta


class Pace:
    def __init__(self, done: int, total: int | None, seconds: float | None = None) -> None:
        """`done` of `total` were finished earlier. `seconds` is what is left of a time limit."""
        self._done, self._total, self._seconds = done, total, seconds
        self._began, self._ends = time.monotonic(), list[float]()

    def count(self) -> str:
        """Count one more, and say where that leaves the whole."""
        self._done += 1
        spent, guesses = time.monotonic() - self._began, []
        self._ends.append(spent)
        if self._total and len(self._ends) > 1:  # the first one's time went on starting Ray and compiling
            guesses.append((spent - self._ends[0]) / (len(self._ends) - 1) * (self._total - self._done))
        if self._seconds is not None:
            guesses.append(self._seconds - spent)
        left = timedelta(seconds=round(max(0, min(guesses, default=0))))
        return (
            f"[{self._done}" + f" of {self._total}" * bool(self._total) + f", {left} left" * bool(left) + "]"
        )
