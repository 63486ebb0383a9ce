"""One small step and one small prediction show whether a user's model keeps the contract."""

import torch

from csa_dist import ops
from csa_dist.config import Config, load_config
from csa_dist.errors import InputError
from csa_dist.graph import Graph, Part
from csa_dist.quoting import quoted
from csa_dist.training.loop import Trainer

SEEDS = 16


def check_own_model(config: Config, graph: Graph) -> None:
    small = {"csa.scheme": "none", "sampling.fanout": 2, "eval.fanout": 2, "train.batch_size": SEEDS}
    trainer, name = Trainer(load_config(config, small), graph), config.model.name
    state = trainer.network.model.state_dict()
    if others := [key for key, value in state.items() if not isinstance(value, torch.Tensor)]:
        raise InputError(f"A checkpoint holds only tensors, and {name} also has {quoted(others)}.")
    with ops.using_backend("reference"), torch.random.fork_rng(devices=[]):
        _check_outputs(trainer, name)
        _check_gradients(trainer, name)


def _check_outputs(trainer: Trainer, name: str) -> None:
    nodes = trainer.data.nodes_in(Part.TRAIN)[:SEEDS]
    some, more = (
        next(trainer.evaluator.sampled_passes(trainer.data, each)).outputs for each in (nodes[::2], nodes)
    )
    if more.shape != (wanted := (len(nodes), trainer.network.task.width)):
        raise InputError(
            f"{name} gives outputs of shape {list(more.shape)} for {len(nodes)} nodes, and the task needs "
            f"{list(wanted)}. Its width is `shape.classes`."
        )
    if (some - more[::2]).norm() > 1e-4 * more.norm():
        raise InputError(
            f"Outside training, {name} gives a node outputs that are random, or that depend on the other "
            "nodes in its batch. Give F.dropout `training=self.training`, and leave a batch norm's running "
            "statistics on."
        )


def _check_gradients(trainer: Trainer, name: str) -> None:
    loader, seeds = trainer.step.loader, next(trainer.feed.epoch_from(0))
    learned = {key: each for key, each in trainer.network.model.named_parameters() if each.requires_grad}
    loss = trainer.step.figures(loader.fetch(seeds, loader.sample(seeds))).loss
    gradients = torch.autograd.grad(loss, list(learned.values()), allow_unused=True)
    if unreached := [key for key, gradient in zip(learned, gradients, strict=True) if gradient is None]:
        raise InputError(
            f"No gradient reaches {quoted(unreached)} in {name}, so they would never be "
            "trained. Use them in `embed`, a layer or `readout`, or remove them."
        )
