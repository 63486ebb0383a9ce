"""Progress and notes. The leading worker, wherever it runs, posts to files that the caller watches."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic import BaseModel
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from csa_dist.console import console
from csa_dist.run.fence import Fence, FencedOut
from csa_dist.storage import Folder
from csa_dist.training.loop import Trainer

FILE, EVENTS = "progress.json", "events.log"
POST_SECONDS = 0.5
REMOTE_POST_SECONDS = 2.0
"""Google Cloud Storage allows one write a second to an object."""
LOG_SECONDS = 10.0
"""Without a terminal, the bar becomes a line this often."""


class Status(BaseModel):
    step: int
    steps: int
    epoch: int
    loss: float | None
    valid: float | None
    seeds_per_s: float
    seconds_left: float | None  # unknown while the kernels may still be compiling

    def __str__(self) -> str:
        parts = [f"epoch {self.epoch}", f"loss {self.loss:.4f}"]
        parts += [] if self.valid is None else [f"valid {self.valid:.4f}"]
        left = (
            "starting" if self.seconds_left is None else f"{timedelta(seconds=round(self.seconds_left))} left"
        )
        left = left if self.step < self.steps else "scoring"
        return "  ".join([*parts, f"{self.seeds_per_s:,.0f} seeds/s", left])


def note(run: Folder, text: str) -> None:
    """Record an event for good, and so tell the caller."""
    earlier = _events(run)
    run.write(EVENTS, "".join(f"{line}\n" for line in [*earlier, f"{datetime.now(UTC):%FT%TZ} {text}"]))


def _events(run: Folder) -> list[str]:
    try:
        return run.read(EVENTS).decode(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def _interval(run: Folder) -> float:
    return POST_SECONDS if run.is_local else REMOTE_POST_SECONDS


class Poster:
    """Writes in the background, so that slow or absent storage neither delays nor ends training."""

    def __init__(self, run: Folder, fence: Fence, write_records: Callable[[], None]) -> None:
        self._run, self._fence, self._write_records = run, fence, write_records
        self._chances, self._first_epoch = 0, (0, 0.0)
        self._statuses: deque[Status] = deque(maxlen=1)
        self._fenced_out: FencedOut | None = None
        self._done = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """What follows a good end must not be overwritten by a late post."""
        self._done.set()
        self._writer.join(timeout=2 if failure else None)

    def post(self, trainer: Trainer) -> None:
        if self._fenced_out:
            raise self._fenced_out
        state, schedule = trainer.state, trainer.schedule
        self._chances += 1
        other_seconds = self._other_seconds(trainer)
        steps = state.step if state.stopped_early else trainer.planned_steps
        if self._statuses and state.step < steps:
            return
        step_seconds = statistics.median_low(state.step_seconds[-20:])
        status = Status(
            step=state.step,
            steps=steps,
            epoch=(state.step - 1) // schedule.steps_per_epoch + 1,
            loss=state.final_loss,
            valid=next(
                (line["valid"] for line in reversed(state.records) if line["valid"] is not None), None
            ),
            seeds_per_s=schedule.seeds_per_epoch / schedule.steps_per_epoch / step_seconds,
            seconds_left=(steps - state.step) * (step_seconds + other_seconds) if self._chances > 2 else None,
        )
        self._statuses.append(status)

    def _other_seconds(self, trainer: Trainer) -> float:
        """A step's share of validation and checkpoints, whose first round is left out as it compiles too."""
        state = trainer.state
        spent = sum(state.seconds.values()) - state.seconds["training"]
        if not self._first_epoch[0] and trainer.tally.ends_epoch:
            self._first_epoch = state.step, spent
        step, spent_then = self._first_epoch
        return (spent - spent_then) / (state.step - step) if 0 < step < state.step else 0.0

    def _keep_writing(self) -> None:
        while self._statuses or not self._done.is_set():
            if self._statuses:
                self._write(self._statuses.pop())
                self._done.wait(_interval(self._run))
            else:
                self._done.wait(0.1)

    def _write(self, status: Status) -> None:
        """A lasting fault of the store is met, and reported, by the next checkpoint."""
        with suppress(Exception):
            try:
                self._fence.check()
            except FencedOut as error:
                self._fenced_out = error
            else:
                self._run.write(FILE, status.model_dump_json())
                self._write_records()


@contextmanager
def showing_progress(run: Folder) -> Iterator[None]:
    run.remove(FILE)
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(run, done, len(_events(run))), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join(timeout=2)
    run.remove(FILE)


def _watch(run: Folder, done: threading.Event, events_seen: int) -> None:
    columns = BarColumn(bar_width=12), TaskProgressColumn(), TextColumn("{task.description}")
    logged, ended = -LOG_SECONDS, False
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=None)
        while not ended:
            ended = done.wait(_interval(run))
            with suppress(Exception):  # not posted yet, or the store is away
                for event in _events(run)[events_seen:]:
                    console.print(event.partition(" ")[2])
                    events_seen += 1
                status = Status.model_validate_json(run.read(FILE))
                bar.update(task, completed=status.step, total=status.steps, description=str(status))
                if not (console.is_terminal or ended) and time.monotonic() - logged >= LOG_SECONDS:
                    console.print(f"step {status.step}/{status.steps}  {status}")
                    logged = time.monotonic()
