"""`csa-dist train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from csa_dist.claim import claimed
from csa_dist.commands._source import open_source, settled
from csa_dist.config import Config, Overrides, Recipe, load_config
from csa_dist.config.loading import override_keys, written_keys
from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.graph.datasets.catalogue import data_set_name
from csa_dist.run.callbacks import EpochCallbacks, OnEpoch
from csa_dist.run.folder import MAY_GROW, RunFolder
from csa_dist.run.output import settings_of
from csa_dist.run.progress import showing_progress
from csa_dist.run.tracking import check_tracker, tracking
from csa_dist.run.worker import train_in_folder
from csa_dist.service.launch import Launcher
from csa_dist.storage import Folder, Location
from csa_dist.training import checks, plan
from csa_dist.training.state import Result, scalars


def train(
    recipe: Recipe,
    overrides: Overrides = (),
    *,
    out: Location,
    data: Any = None,
    on_epoch: OnEpoch | None = None,
    track: str | None = None,
) -> Result:
    """Train a model, or resume the run that `out` holds.

    Args:
        recipe: A packaged recipe's name, a YAML file, or nested keys.
        overrides: Changes to it, as `{"train.epochs": 10}` or `["train.epochs=10"]`.
        out: The run's folder: a path or an fsspec URL.
        data: A PyG `Data` object to train on, in place of `data.source`.
        on_epoch: Called in this process with each finished epoch's line of metrics.jsonl.
        track: `mlflow` or `wandb`, to send the settings, the epochs and the scores there too.

    Raises:
        InputError: Before any training, if the configuration, the graph or the folder will not do.
        RunError: If training cannot go on. The last good checkpoint is kept.
    """
    overrides = override_keys(overrides)
    config, run = load_config(recipe, overrides), RunFolder(out)
    run.check_usable()
    config = checks.checked_names(_following_a_move(config, run))
    for given in (overrides, written_keys(recipe) | overrides):
        checks.check_csa_keys_are_read(config, given)
    checks.check_overrides_are_read(config, overrides)
    if not (on_epoch is None or callable(on_epoch)):
        raise InputError(f"on_epoch must be a function, not a {type(on_epoch).__name__}.")
    if track:
        check_tracker(track)
    with Launcher(config.cluster) as launcher:
        config, graph, location, source = open_source(config, data)
        config = settled(config, graph, run.config() if run.is_ours() and run.steps_taken() else None)
        checks.check(config, graph)
        launcher.check(source, [str(run.folder)])
        launcher.enter_context(claimed(run.folder))
        launcher.enter_context(_explaining_storage(run))
        run.folder.clear_drafts()
        result = run.begin(config, graph, location, plan.planned_steps(config, graph))
        functions = [on_epoch] if on_epoch else []
        if track:
            settings = {key: value for key, value in settings_of(config).items() if key not in MAY_GROW}
            log = launcher.enter_context(tracking(track, str(run.folder), graph.info.fingerprint, settings))
            functions.append(lambda record: log(scalars(record), record["epoch"]))
        if result:
            console.print(f"The run in {run.folder} is finished. {_way_on(config, result)}")
        else:
            work = partial(train_in_folder, config, str(run.folder))
            with showing_progress(run.folder):
                result = launcher.run(work, graph, source, EpochCallbacks(functions, run))
        if track:
            log(result.final_scalars())
        return result


def _way_on(config: Config, result: Result) -> str:
    if result.stopped_early:
        return "It stopped improving. To train for longer, raise train.patience and use another --out."
    limit = "train.max_steps" if result.steps == config.train.max_steps else "train.epochs"
    return f"Raise {limit} to go on with it."


def _following_a_move(config: Config, run: RunFolder) -> Config:
    """The run's own config.yaml still names the place that its graph was moved from."""
    source = config.data.source
    if not source or data_set_name(source) or not run.is_ours() or not run.steps_taken():
        return config
    named = Folder.at(source)
    if source != run.config().data.source or named.fs.exists(named.path):
        return config
    return load_config(config, {"data.source": run.find_graph() or source})


@contextmanager
def _explaining_storage(run: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot go on with {run.folder}: {error.strerror or error}. "
            "Once that is mended, the same command resumes from the last checkpoint."
        ) from error
