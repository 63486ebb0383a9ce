"""Boosted trees on the nodes' summaries, under the task's own loss. They are stored as LightGBM's text."""

from typing import Any, NamedTuple

import numpy as np
import torch

from csa_dist.tasks import Task

MOST_OUTPUTS, MOST_ROWS = 16, 100_000
"""A round grows a tree for each output, so with more classes there are none."""
MOST_ROUNDS, PATIENCE = 500, 20
ROWS_PER_LEAF = 1500


class Examples(NamedTuple):
    summaries: np.ndarray
    targets: np.ndarray


class Grown(NamedTuple):
    loss: float  # on the validation nodes
    text: str


def grow_trees(task: Task, training: Examples, validation: Examples, own_columns: int) -> str | None:
    """They add to `task.usual_outputs`. None if there is nothing to split on.

    Where edges are noise, so are the summaries of neighbours. So trees on the first `own_columns` compete.
    """
    if task.width > MOST_OUTPUTS:
        return None
    own = training._replace(
        summaries=training.summaries * (np.arange(training.summaries.shape[1]) < own_columns)
    )
    grown = [found for each in (own, training) if (found := _grown(task, each, validation))]
    return min(grown).text if grown else None


def _grown(task: Task, training: Examples, validation: Examples) -> Grown | None:
    import lightgbm

    start = task.usual_outputs(training.targets)
    sets = [
        (
            lightgbm.Dataset(each.summaries, np.zeros(len(each.targets)), params={"verbose": -1}),
            torch.tensor(each.targets),
        )
        for each in (training, validation)
    ]

    def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return task.loss(outputs.view(len(targets), -1) + torch.from_numpy(start).float(), targets, None)

    def slopes(predicted: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each output's first and second derivative."""
        outputs = torch.tensor(predicted, dtype=torch.float32).view(len(predicted), -1).requires_grad_()
        (first,) = torch.autograd.grad(loss(outputs, sets[0][1]), outputs, create_graph=True)
        second = [
            torch.autograd.grad(column.sum(), outputs, retain_graph=True)[0][:, place]
            for place, column in enumerate(first.unbind(1))
        ]
        shape = predicted.shape
        return first.detach().numpy().reshape(shape), torch.stack(second, 1).numpy().reshape(shape)

    settings = {
        "objective": slopes,
        "num_class": task.width,
        "learning_rate": 0.05,
        "num_leaves": int(np.clip(len(training.targets) // ROWS_PER_LEAF, 6, 31)),
        "feature_fraction": 0.7,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "metric": "None",
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbose": -1,
    }
    if not any(sets[0][0].construct().feature_num_bin(place) for place in range(training.summaries.shape[1])):
        return None
    with torch.enable_grad():
        booster = lightgbm.train(
            settings,
            sets[0][0],
            MOST_ROUNDS,
            valid_sets=[sets[1][0]],
            feval=lambda predicted, _: (
                "loss",
                float(loss(torch.tensor(predicted).float(), sets[1][1])),
                False,
            ),
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
    text = booster.model_to_string().partition("\nparameters:")[0]  # which name this machine's threads
    return Grown(booster.best_score["valid_0"]["loss"], text)


def tree_outputs(trees: str, summaries: np.ndarray) -> np.ndarray:
    import lightgbm

    booster = lightgbm.Booster(model_str=trees)
    outputs = booster.predict(summaries, raw_score=True, num_threads=torch.get_num_threads())
    return np.asarray(outputs, np.float32).reshape(len(summaries), -1)
