"""Run a feed of trials on Ray Tune. Tune's own state is thrown away: the feed keeps the records."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from csa_dist.console import console
from csa_dist.errors import RunError
from csa_dist.search.trial import REDUCTION, REPORT_SECONDS, Feed, Trial
from csa_dist.service.capacity import Plan
from csa_dist.service.nodes import free_resources
from csa_dist.service.tune_trainable import TrialSetup, TrialTrainable

QUEUE_SECONDS = 900
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would turn Ctrl-C into a search that seems finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints whatever the verbosity
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


def run_trials(feed: Feed, setup: TrialSetup, at_once: int, earlier: Sequence[Trial] = ()) -> None:
    """Needs a connected Ray. With rungs, ASHA stops the trials that lag these and the `earlier` ones."""
    if setup.plan.room(free_resources()) < setup.plan.workers:
        console.print(f"Waiting up to {QUEUE_SECONDS // 60} minutes for room for a trial.")
    trainable = type("Trial", (TrialTrainable,), {"common": setup})
    environment = TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(at_once)}
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, environment), _quiet():
        tune.run(
            trainable,
            num_samples=-1,
            search_alg=_FeedSearcher(feed),
            scheduler=_asha(setup.rungs, earlier) if setup.rungs else None,
            callbacks=[_Recorder(feed)],
            resources_per_trial=_reservation(setup.plan),
            max_concurrent_trials=at_once,
            reuse_actors=True,
            max_failures=setup.cluster.max_failures,
            raise_on_failed_trial=False,
            storage_path=scratch,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


class _FeedSearcher(Searcher):
    def __init__(self, feed: Feed) -> None:
        super().__init__(metric="valid", mode="max")
        self.feed = feed

    def suggest(self, trial_id: str) -> Any:
        trial = self.feed.next_trial()
        return {"trial": trial.model_dump_json()} if trial else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class _Recorder(tune.Callback):
    """Hands ended trials to the feed, between Tune's steps, where an exception keeps its type."""

    def __init__(self, feed: Feed) -> None:
        self.feed, self.ended = feed, list[Any]()
        self.running, self.busy_at = set[str](), time.monotonic()
        self.shown: dict[str, float] = {}

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any) -> None:
        if "trial" in result and not result["done"]:
            report = Trial.model_validate_json(result["trial"])
            if report.seconds - self.shown.get(report.name, 0) >= REPORT_SECONDS:
                self.shown[report.name] = report.seconds
                console.print(f"{report.name} {report.outcome()}")

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self.ended.append(trial)

    on_trial_error = on_trial_complete

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        while self.ended:
            self.feed.finish(_record_of(self.ended.pop(0)))
            self.busy_at = time.monotonic()
        if any(trial.status == "RUNNING" for trial in reversed(trials)):
            self.busy_at = time.monotonic()
        elif time.monotonic() - self.busy_at > QUEUE_SECONDS:
            raise RunError("The cluster had no room for a trial. The same command resumes.")


def _record_of(ended: Any) -> Trial:
    if "fatal" in ended.last_result:
        raise RunError(ended.last_result["fatal"])
    trial = Trial.model_validate_json(ended.last_result.get("trial") or ended.config["trial"])
    if ended.status == "ERROR":
        error = ended.get_pickled_error()  # Tune's own file, in this process's temporary folder
        return trial.ended_by(getattr(error, "cause", None) or RunError("Its process was lost."))
    return trial.model_copy(update={"status": "stopped"}) if trial.status == "running" else trial


def _asha(rungs: list[int], earlier: Sequence[Trial]) -> ASHAScheduler:
    scheduler = ASHAScheduler(
        time_attr="epoch",
        metric="valid",
        mode="max",
        grace_period=rungs[0],
        max_t=rungs[-1] + 1,
        reduction_factor=REDUCTION,
        stop_last_trials=False,
    )
    for trial in earlier:
        stand_in = SimpleNamespace(trial_id=trial.name)
        scheduler.on_trial_add(None, stand_in)
        for epoch, score in trial.rungs.items():
            scheduler.on_trial_result(None, stand_in, {"epoch": epoch, "valid": trial.merit(score)})
    return scheduler


def _reservation(plan: Plan) -> tune.PlacementGroupFactory:
    """A trial that only directs a group must hold no core, or the group could not get them all."""
    return tune.PlacementGroupFactory([plan.resources if plan.workers == 1 else {"memory": 1 << 20}])


@contextmanager
def _quiet() -> Iterator[None]:
    """Tune's messages are about its own files and options; what befalls a trial is in its record."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
