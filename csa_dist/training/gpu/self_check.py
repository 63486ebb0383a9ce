"""Whole training steps and exact inference on a device, against the same on the CPU."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from csa_dist import ops
from csa_dist.config import Config, load_config
from csa_dist.devices.group import Group
from csa_dist.devices.placement import Placement
from csa_dist.devices.precision import computing_in
from csa_dist.graph import Graph, Part, build_graph
from csa_dist.inference.exact import Inference
from csa_dist.ops.backend import Backend
from csa_dist.ops.check import Comparison, relative_error, worst
from csa_dist.training.batch import Seeds
from csa_dist.training.loop import Trainer

NODES, TRAINING_NODES, BATCH_SIZE = 400, 23, 12
TOLERANCES = {"fp32": 2e-3, "tf32": 0.1, "bf16": 0.2}
"""Wide for the short formats: rounding moves a few ReLUs across zero, and each changes a gradient wholly."""


def small_config(config: Config) -> Config:
    """A run's model and scheme, at sizes that compile the run's own kernels unless it is very large."""
    keys, layers = config.model.model_dump(), min(config.model.layers, 3)
    rates = ("dropout", "input_dropout", "attention_dropout", "label_share")
    most = {"heads": 8, "output_heads": 8, "width": 256, "layers": layers}
    return load_config(
        {
            "model": keys
            | {name: 0.25 for name in rates if keys.get(name)}
            | {name: min(keys[name], limit) for name, limit in most.items() if name in keys},
            "sampling": config.sampling.model_dump()
            | {"fanout": config.sampling.fanout and config.sampling.fanout[:layers]},
            "csa": {
                "scheme": config.csa.scheme,
                "layers": sorted({min(n, layers) for n in config.csa.layers}),
            },
            "train": {"batch_size": BATCH_SIZE},
        }
    )


def small_graph(features: int, classes: int) -> Graph:
    """Node 1 is a hub, and the last node is isolated. Both are seeds."""
    random, linked = np.random.default_rng(0), NODES - 1
    spokes = np.stack([np.arange(linked), np.ones(linked, int)])
    edges = np.concatenate([random.integers(linked, size=(2, 4 * NODES)), spokes], 1)
    roles = np.full((1, NODES), Part.VALID, np.uint8)
    roles[0, : TRAINING_NODES - 1] = roles[0, -1] = Part.TRAIN
    values = random.standard_normal((NODES, min(features, 2048)), np.float32)
    return build_graph(edges, values, np.arange(NODES) % min(max(classes, 2), 256), roles)


def check_training(
    config: Config,
    graph: Graph,
    device: torch.device,
    placement: Placement,
    backend: Backend,
    against: Backend = "reference",
    steps: int = 5,
) -> Iterator[Comparison]:
    """Enough steps to replay a captured one and to read history back, and then exact inference."""
    with ops.using_backend(against):
        expected = _outcomes(Trainer(config, graph, Group(), Placement()), steps)
    with ops.using_backend(backend):
        found = _outcomes(
            Trainer(config, graph, Group(device=device), placement), steps, expected["gradients"]
        )
    for name, results in expected.items():
        error = worst([relative_error(*pair) for pair in zip(found[name], results, strict=True)])
        precision = "fp32" if name in ("Adam's updates", "exact inference") else placement.precision
        yield Comparison(f"{config.model.name}, {name} in {precision}", error, TOLERANCES[precision])


def _outcomes(trainer: Trainer, steps: int, applied: list[Tensor] | None = None) -> dict[str, list[Tensor]]:
    """Both sides apply the same gradients: Adam would make much of a rounding error in a tiny one."""
    step, device = trainer.step, trainer.group.device
    start, gradients, figures = step.optimizer.weights.clone(), list[Tensor](), []
    for seeds in islice(_seeds(trainer), steps):
        gradient, step_figures = step.gradient(seeds)
        gradients.append(gradient.clone())
        figures.append(step_figures)
        step.optimizer.step(applied[len(gradients) - 1].to(device) if applied else gradient)
    nodes = np.arange(trainer.data.graph.num_nodes)
    with computing_in("fp32", device):
        logits = Inference(trainer.network.model, trainer.data, nodes, trainer.group).outputs()
    outcomes = {
        "losses": figures,
        "gradients": gradients,
        "history": [store.scores[:-1] for store in step.history.stores.values()],
        "Adam's updates": [step.optimizer.weights - start],
        "exact inference": [logits],
    }
    return {name: results for name, results in outcomes.items() if results}


def _seeds(trainer: Trainer) -> Iterator[Seeds]:
    for first in range(0, trainer.planned_steps, trainer.schedule.steps_per_epoch):
        yield from trainer.feed.epoch_from(first)
