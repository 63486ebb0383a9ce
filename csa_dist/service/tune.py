"""Run a feed of trials on Ray Tune. Tune's own state is thrown away: the feed keeps the records."""

import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from csa_dist.console import console
from csa_dist.environment import environment
from csa_dist.errors import RunError
from csa_dist.search.trial import REDUCTION, REPORT_SECONDS, Feed, Trial
from csa_dist.service.capacity import QUEUE_SECONDS, Plan
from csa_dist.service.nodes import announce_wait
from csa_dist.service.tune_trainable import TrialSetup, TrialTrainable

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
    announce_wait(setup.plan)
    trainable = tune.with_resources(
        type("Trial", (TrialTrainable,), {"common": setup}), _reservation(setup.plan)
    )
    search = tune.TuneConfig(
        num_samples=-1,
        search_alg=_FeedSearcher(feed),
        scheduler=_asha(setup.rungs, earlier) if setup.rungs else None,
        max_concurrent_trials=at_once,
        reuse_actors=True,
        trial_dirname_creator=lambda trial: trial.trial_id,
    )
    settings = TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(at_once)}
    with tempfile.TemporaryDirectory() as scratch, environment(settings), ExitStack() as stack:
        logger = logging.getLogger("ray.tune")  # it speaks of Tune's own files and options
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        run = tune.RunConfig(
            storage_path=scratch,
            callbacks=[_Recorder(feed)],
            failure_config=tune.FailureConfig(max_failures=setup.cluster.max_failures),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        )
        tune.Tuner(trainable, tune_config=search, run_config=run).fit()


class _Unsaved:
    """Tune pickles its parts to resume from, and so do its own searchers. A feed resumes from the folder."""

    def __getstate__(self) -> None:
        return None


class _FeedSearcher(_Unsaved, Searcher):
    def __init__(self, feed: Feed) -> None:
        super().__init__(metric="valid", mode="max")
        self.feed = feed

    def suggest(self, trial_id: str) -> Any:
        trial = self.feed.next_trial()
        return {"trial": trial.model_dump_json()} if trial else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class _Recorder(_Unsaved, tune.Callback):
    """Hands ended trials to the feed, between Tune's steps, where an exception keeps its type."""

    def __init__(self, feed: Feed) -> None:
        self.feed, self.ended = feed, list[Any]()
        self.shown, self.busy_at = dict[str, float](), time.monotonic()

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
