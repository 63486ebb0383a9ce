"""Calling the caller's functions once for each finished epoch, wherever the workers are."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from csa_dist.errors import RunError
from csa_dist.run.folder import RunFolder
from csa_dist.training.state import EpochRecord

OnEpoch = Callable[[EpochRecord], object]
POLL_SECONDS = 1.0


class EpochCallbacks:
    def __init__(self, functions: Sequence[OnEpoch], run: RunFolder) -> None:
        self._functions, self._run = functions, run
        self._told_step = max(run.checkpoints.steps(), default=0)

    def __call__(self, record: EpochRecord) -> None:
        """An epoch that is repeated after a lost worker is not told again."""
        if record["step"] > self._told_step:
            self._told_step = record["step"]
            for function in self._functions:
                function(dict(record))

    @contextmanager
    def following(self) -> Iterator[None]:
        """For workers in other processes, whose records are read from the run's folder.

        An error in a function cannot stop them, so it is raised when they have ended.
        """
        done, errors = threading.Event(), list[Exception]()

        def follow() -> None:
            last = not self._functions
            try:
                while not last:
                    last = done.wait(POLL_SECONDS)
                    for record in self._records():
                        self(record)
            except Exception as error:
                errors.append(error)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            done.set()
        follower.join()
        if errors:
            raise errors[0]

    def _records(self) -> list[EpochRecord]:
        with suppress(OSError, ValueError, RunError):  # not written yet, half written, or the store is away
            return self._run.records()
        return []
