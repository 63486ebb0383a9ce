"""How far a study has come."""

import time
from datetime import timedelta


class Pace:
    def __init__(self, done: int, total: int | None, seconds: float | None = None) -> None:
        """`done` of `total` were finished earlier. `seconds` is what is left of a time limit."""
        self._earlier, self._done, self._total, self._seconds = done, done, total, seconds
        self._began = time.monotonic()

    def count(self) -> str:
        """Count one more, and say where that leaves the whole."""
        self._done += 1
        spent, guesses = time.monotonic() - self._began, []
        if self._total:
            guesses.append(spent / (self._done - self._earlier) * (self._total - self._done))
        if self._seconds is not None:
            guesses.append(self._seconds - spent)
        left = timedelta(seconds=round(max(0, min(guesses, default=0))))
        return (
            f"[{self._done}" + f" of {self._total}" * bool(self._total) + f", {left} left" * bool(left) + "]"
        )
