"""The live progress bar. The leading worker, wherever it runs, posts to a file that the caller watches."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from pydantic import BaseModel
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from csa_dist.console import console
from csa_dist.engine.trainer import Trainer
from csa_dist.storage import Folder

FILE = "progress.json"
POST_SECONDS = 0.5
LOG_SECONDS = 10.0
"""Without a terminal, the bar becomes a line this often."""


class Status(BaseModel):
    step: int
    steps: int
    epoch: int
    loss: float | None
    valid: float | None
    seeds_per_s: float
    seconds_left: float

    def __str__(self) -> str:
        parts = [f"epoch {self.epoch}", f"loss {self.loss:.4f}"]
        parts += [] if self.valid is None else [f"valid {self.valid:.4f}"]
        left = f"{timedelta(seconds=round(self.seconds_left))} left" if self.step < self.steps else "scoring"
        return "  ".join([*parts, f"{self.seeds_per_s:,.0f} seeds/s", left])


class Poster:
    def __init__(self, run: Folder) -> None:
        self.run, self._posted = run, 0.0

    def post(self, trainer: Trainer) -> None:
        state, schedule = trainer.state, trainer.schedule
        steps = state.step if state.stopped_early else trainer.planned_steps
        if time.monotonic() - self._posted < POST_SECONDS and state.step < steps:
            return
        recent = state.step_seconds[-20:]
        step_seconds = sum(recent) / len(recent)
        other_seconds = (sum(state.seconds.values()) - state.seconds["training"]) / state.step
        status = Status(
            step=state.step,
            steps=steps,
            epoch=(state.step - 1) // schedule.steps_per_epoch + 1,
            loss=state.final_loss,
            valid=next(
                (line["valid"] for line in reversed(state.records) if line["valid"] is not None), None
            ),
            seeds_per_s=schedule.seeds_per_epoch / schedule.steps_per_epoch / step_seconds,
            seconds_left=(steps - state.step) * (step_seconds + other_seconds),
        )
        self.run.write(FILE, status.model_dump_json())
        self._posted = time.monotonic()


@contextmanager
def showing_progress(run: Folder) -> Iterator[None]:
    run.remove(FILE)
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(run, done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join(timeout=2)
    run.remove(FILE)


def _watch(run: Folder, done: threading.Event) -> None:
    columns = BarColumn(bar_width=12), TaskProgressColumn(), TextColumn("{task.description}")
    logged = -LOG_SECONDS
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=None)
        while not done.wait(POST_SECONDS):
            with suppress(OSError, ValueError):  # not posted yet, or the store is away: keep the last status
                status = Status.model_validate_json(run.read(FILE))
                bar.update(task, completed=status.step, total=status.steps, description=str(status))
                if not console.is_terminal and time.monotonic() - logged >= LOG_SECONDS:
                    console.print(f"step {status.step}/{status.steps}  {status}")
                    logged = time.monotonic()
