"""Refusing what cannot be trained, before any worker starts."""

import torch

from csa_dist.config import Config, Overrides, flatten, load_config
from csa_dist.config.loading import override_keys
from csa_dist.csa import SCHEMES, scheme_named
from csa_dist.errors import InputError
from csa_dist.graph import Graph, Part
from csa_dist.import_paths import is_import_path
from csa_dist.models import checked_config, model_class, option
from csa_dist.quoting import quoted
from csa_dist.training import plan
from csa_dist.training.derived_graph import check_derivable
from csa_dist.training.network import Network
from csa_dist.training.own_model import check_own_model

MAX_PARAMETERS = 2**30
FEWEST_NORMED = 8


def checked_names(config: Config) -> Config:
    """What needs no graph. Returns the configuration with all keys of a user's model filled in."""
    if config.csa.weights:
        scheme_named(config.csa.scheme)
    keys = flatten({"model": checked_config(config.model).model_dump()})
    return load_config(config, {key: value for key, value in keys.items() if key not in config.auto})


def check_csa_keys_are_read(config: Config, overrides: Overrides) -> None:
    given = {key.removeprefix("csa.") for key in override_keys(overrides) if key.startswith("csa.")}
    if given and "scheme" not in given and config.csa.scheme == "none":
        raise InputError(f"csa.{min(given)} would do nothing: the recipe has no CSA. Add csa.scheme=III.")
    if config.csa.bounds and config.csa.scheme in SCHEMES.keys() - {"random"}:
        raise InputError(f"csa.bounds is for the random scheme, and csa.scheme is {config.csa.scheme}.")


def check_overrides_are_read(config: Config, overrides: Overrides) -> None:
    """Not a recipe's keys: a run's own config.yaml lists them all."""
    keys = override_keys(overrides)
    if "sampling.method" in keys and config.sampling.method == "labor" and config.sampling.fanout is None:
        raise InputError("sampling.method=labor would do nothing: sampling.fanout is all. Give it a number.")
    if "model.bins" in keys and not option(config.model, "summaries"):
        raise InputError("model.bins would do nothing: it cuts the summaries, and model.summaries is false.")


def check_split(config: Config, graph: Graph) -> None:
    split, splits = config.data.split, len(graph.splits)
    if split >= splits:
        raise InputError(f"data.split is {split}, but {graph.info.name} has {splits}, counted from 0.")
    if not len(graph.nodes_in(Part.TRAIN, split)):
        raise InputError(f"Split {split} of {graph.info.name} has no training nodes.")


def check(config: Config, graph: Graph) -> None:
    """Raise InputError if this configuration cannot be trained on this graph."""
    check_split(config, graph)
    split, info = config.data.split, graph.info
    training = graph.nodes_in(Part.TRAIN, split)
    if info.named_edge_columns and not model_class(config.model.name).reads_edge_columns:
        raise InputError(
            f"The graph was prepared with the edge column(s) {quoted(info.named_edge_columns)}, which "
            f"{config.model.name} cannot read. Use model.name=deepgat, or prepare the graph without them."
        )
    if (
        option(config.model, "norm") == "batch"
        and plan.schedule_for(config, graph).fewest_seeds < FEWEST_NORMED
    ):
        raise InputError(f"A batch norm needs {FEWEST_NORMED} seeds in each step. Use model.norm=layer.")
    if config.train.patience and config.eval.enabled and not len(graph.nodes_in(Part.VALID, split)):
        raise InputError(f"Split {split} has no validation nodes to stop by. Add train.patience=null.")
    plan.metric_for(config, graph)
    check_derivable(config, graph)
    with torch.device("meta"):
        network = Network(config, graph)
    if config.train.class_weights == "balanced":
        network.task.balancing_weights(graph.labels[training])
    if config.train.label_smoothing:
        network.task.indifferent_loss(
            torch.zeros(1, network.task.width), torch.tensor(graph.labels[training[:1]])
        )
    if (parameters := sum(parameter.numel() for parameter in network.parameters())) > MAX_PARAMETERS:
        raise InputError(
            f"The model would have {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Lower model.heads or model.width."
        )
    if is_import_path(config.model.name):
        check_own_model(config, graph)
