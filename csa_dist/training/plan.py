"""What a configuration will do on a graph, worked out and checked before any worker starts."""

import torch

from csa_dist.config import Config
from csa_dist.csa import scheme_named
from csa_dist.errors import InputError
from csa_dist.graph import Graph, Part
from csa_dist.models import model_class
from csa_dist.sampling import Schedule
from csa_dist.training.derived_graph import check_derivable
from csa_dist.training.metrics import choose_metric
from csa_dist.training.network import Network

MAX_PARAMETERS = 2**30


def check_names(config: Config) -> None:
    """Raise InputError for an unknown model or scheme, which needs no graph to be downloaded or prepared."""
    if not model_class(config.model.name).takes_labels and config.model.label_share:
        raise InputError(f"model.label_share is for unimp: {config.model.name} takes no labels as input.")
    if config.csa.weights:
        scheme_named(config.csa.scheme)


def check(config: Config, graph: Graph) -> None:
    """Raise InputError if this configuration cannot be trained on this graph."""
    split, splits = config.data.split, len(graph.splits)
    if split >= splits:
        raise InputError(f"data.split is {split}, but {graph.info.name} has {splits}, counted from 0.")
    if not len(graph.nodes_in(Part.TRAIN, split)):
        raise InputError(f"Split {split} of {graph.info.name} has no training nodes.")
    valid_nodes = graph.nodes_in(Part.VALID, split)
    if config.train.patience and config.eval.enabled and not len(valid_nodes):
        raise InputError(f"Split {split} has no validation nodes to stop by. Add train.patience=null.")
    choose_metric(config.eval.metric, graph.labels[valid_nodes], graph.info)
    check_derivable(config, graph)
    with torch.device("meta"):
        parameters = sum(parameter.numel() for parameter in Network(config, graph).parameters())
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"The model would have {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Lower model.heads or model.width."
        )


def schedule_for(config: Config, graph: Graph) -> Schedule:
    train_nodes = graph.nodes_in(Part.TRAIN, config.data.split)
    return Schedule(train_nodes, config.train.batch_size, config.train.seed, config.model.label_share)


def planned_steps(config: Config, graph: Graph) -> int:
    steps = config.train.epochs * schedule_for(config, graph).steps_per_epoch
    return min(steps, config.train.max_steps or steps)
