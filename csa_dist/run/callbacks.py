"""Calling the caller's functions once for each finished epoch, wherever the workers are."""

from collections.abc import Callable, Sequence

from csa_dist.run.folder import RunFolder
from csa_dist.training.state import EpochRecord

OnEpoch = Callable[[EpochRecord], object]


class EpochCallbacks:
    def __init__(self, functions: Sequence[OnEpoch], run: RunFolder) -> None:
        self._functions = functions
        self._told_step = max(run.checkpoints.steps(), default=0)

    def __call__(self, record: EpochRecord) -> None:
        """An epoch that is repeated after a lost worker is not told again."""
        if record["step"] > self._told_step:
            self._told_step = record["step"]
            for function in self._functions:
                function(dict(record))
