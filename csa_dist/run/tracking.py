"""Sending a run's settings, epochs and scores to an experiment tracker. A resumed run keeps its entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Protocol

import xxhash

from csa_dist.errors import InputError, RunError, suggest


class Log(Protocol):
    def __call__(self, figures: dict[str, float], epoch: int | None = None) -> object: ...


@contextmanager
def _mlflow(name: str, identity: str, settings: dict[str, Any]) -> Iterator[Log]:
    """Into the run that the caller has open, if there is one."""
    import mlflow

    callers = mlflow.active_run()
    try:
        wanted = f"tags.csa_dist_run = '{identity}'"
        earlier = [] if callers else mlflow.search_runs(filter_string=wanted, output_format="list")
        run = callers or mlflow.start_run(
            earlier[0].info.run_id if earlier else None, run_name=name, tags={"csa_dist_run": identity}
        )
        client, run_id = mlflow.MlflowClient(), run.info.run_id
        logged = client.get_run(run_id).data.params  # MLflow never lets one change
        mlflow.log_params({key: value for key, value in settings.items() if key not in logged})
    except mlflow.MlflowException as error:
        raise RunError(f"MLflow could not start a run: {error.message}") from error
    status = "FAILED"
    try:
        yield lambda figures, epoch=None: mlflow.log_metrics(figures, step=epoch, run_id=run_id)
        status = "FINISHED"
    finally:
        if not callers:
            mlflow.end_run(status)


@contextmanager
def _wandb(name: str, identity: str, settings: dict[str, Any]) -> Iterator[Log]:
    import wandb

    callers = wandb.run
    quiet = wandb.Settings(login_timeout=1, console="off")  # it would wait for a key to be typed
    try:
        run = callers or wandb.init(name=name, id=identity, resume="allow", settings=quiet)
    except wandb.Error as error:
        raise RunError(f"Weights & Biases could not start a run: {error}") from error
    run.config.update(settings, allow_val_change=True)
    status = 1
    try:
        yield (
            lambda figures, epoch=None: (
                run.summary.update(figures) if epoch is None else run.log({"epoch": epoch, **figures})
            )
        )
        status = 0
    finally:
        if not callers:
            run.finish(status)


TRACKERS = {"mlflow": _mlflow, "wandb": _wandb}


def check_tracker(tracker: str) -> None:
    if tracker not in TRACKERS:
        raise InputError(
            f"Unknown --track '{tracker}'.{suggest(tracker, TRACKERS)} Known: {', '.join(TRACKERS)}."
        )
    if find_spec(tracker) is None:
        raise InputError(f'--track {tracker} needs its package. In a clone: pip install ".[{tracker}]"')


@contextmanager
def tracking(tracker: str, location: str, fingerprint: str, settings: dict[str, Any]) -> Iterator[Log]:
    identity = xxhash.xxh3_64_hexdigest(f"{location} {fingerprint} {settings}".encode())
    with TRACKERS[tracker](location.rstrip("/").rpartition("/")[2], identity, settings) as log:
        yield log
