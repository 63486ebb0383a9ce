"""`csa-dist train`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from csa_dist.claim import claimed
from csa_dist.config import Config, Overrides, Recipe, load_config
from csa_dist.config.schema import ClusterConfig
from csa_dist.console import console
from csa_dist.devices.group import Group
from csa_dist.errors import RunError
from csa_dist.graph import ensure_prepared, open_graph
from csa_dist.run.folder import RunFolder
from csa_dist.run.graph_source import GraphSource
from csa_dist.run.progress import showing_progress
from csa_dist.run.worker import work
from csa_dist.service.capacity import on_cluster, plan_locally, plan_workers, using_threads
from csa_dist.storage import Location
from csa_dist.training import plan
from csa_dist.training.state import Result


def train(recipe: Recipe, overrides: Overrides = (), *, out: Location, data: Any = None) -> Result:
    """Train a model, or resume the run that `out` holds.

    Args:
        recipe: A packaged recipe's name, a YAML file, or nested keys.
        overrides: Changes to it, as `{"train.epochs": 10}` or `["train.epochs=10"]`.
        out: The run's folder: a path or an fsspec URL.
        data: A PyG `Data` object to train on, in place of `data.source`.

    Raises:
        InputError: Before any training, if the configuration, the graph or the folder will not do.
        RunError: If training cannot go on. The last good checkpoint is kept.
    """
    config, run = load_config(recipe, overrides), RunFolder(out)
    run.check_usable()
    plan.check_names(config)
    local = None if on_cluster(config.cluster) else plan_locally(config.cluster)
    location = ensure_prepared(config.data.source if data is None else data, config.data.root)
    if data is not None:
        config = load_config(config, {"data.source": location})
    graph = open_graph(location)
    plan.check(config, graph)
    source = GraphSource.of(config.data, location, graph)
    with ExitStack() as stack:
        if local is None:
            stack.enter_context(_checked_cluster(config.cluster, str(run.folder), source))
        stack.enter_context(claimed(run.folder))
        stack.enter_context(_explaining_storage(run))
        if result := run.begin(config, graph, location, plan.planned_steps(config, graph)):
            console.print(f"The run in {run.folder} is finished. Raise train.epochs to go on with it.")
            return result
        stack.enter_context(showing_progress(run.folder))
        if local and local.workers == 1:
            stack.enter_context(using_threads(local.threads))
            device = torch.device("cuda" if local.use_gpu else "cpu")
            return work(config, graph, str(run.folder), Group(device=device))
        from csa_dist.service.train import run_workers  # one local worker needs no Ray

        function = partial(_work_in_group, config, source, str(run.folder))
        return run_workers(function, config.cluster, setup=source.open)


def _work_in_group(config: Config, source: GraphSource, out: str, device: torch.device) -> Result:
    return work(config, source.open(), out, Group.joined(device))


@contextmanager
def _checked_cluster(cluster: ClusterConfig, out: str, source: GraphSource) -> Iterator[None]:
    from csa_dist.service.nodes import possible_nodes
    from csa_dist.service.runtime import connect
    from csa_dist.service.sharing import check_shared

    with connect(cluster.address):
        plan_workers(cluster, possible_nodes(), "the cluster")
        check_shared(out, source.locations)
        yield


@contextmanager
def _explaining_storage(run: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot go on with {run.folder}: {error.strerror or error}. "
            "Once that is mended, the same command resumes from the last checkpoint."
        ) from error
