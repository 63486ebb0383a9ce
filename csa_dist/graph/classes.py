"""Which classes a graph has, by the same rules however its labels came."""

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.graph import GraphInfo
from csa_dist.quoting import quoted
from csa_dist.tasks import Regression, Task, task_class
from csa_dist.tasks.classification import UNLABELLED, UNLABELLED_MARKS
from csa_dist.tasks.multiclass import Multiclass

FEW_CLASSES = 20
"""Up to this many whole numbers are taken for classes."""


def classes_in_no_split(labels: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The class numbers whose nodes all lie outside the splits. Such a class is a mark for "unknown"."""
    inside = labels[np.atleast_2d(splits).any(0)]
    if labels.ndim != 1 or not len(inside):
        return np.empty(0, int)
    return np.setdiff1d(np.unique(labels), [UNLABELLED, *np.unique(inside)])


def plain_numbers(
    values: np.ndarray, splits: np.ndarray | None, task: str | None, notes: list[str]
) -> tuple[np.ndarray, list[str] | None, str | None]:
    """Bare labels, as class numbers if they are one-hot or signs; with any names and task they show."""
    if values.dtype.kind not in "biuf" or not values.size:
        return values, None, None
    found = np.unique(values[~_is_mark(values)])
    if task is None and (found != np.floor(found)).any():
        notes.append("The labels have fractions, so they are amounts.")
        return values, None, Regression.name
    if task is None and len(found) > FEW_CLASSES and (found[0] > 1 or len(found) < found[-1] / 2):
        raise InputError(
            f"The labels are {len(found):,} whole numbers up to {found[-1]:.15g}, which may be classes or "
            "amounts. Prepare the graph with --task classification or --task regression."
        )
    if values.ndim == 2 and values.shape[1] > 1:
        ones, is_marked = np.count_nonzero(values == 1, axis=1), _is_mark(values).any(1)
        is_blank = (values == 0).all(1) & (False if splits is None else ~splits.any(0))
        has_one = (ones == 1) & (np.count_nonzero(values, axis=1) == 1)
        if has_one.any() and (has_one | is_marked | is_blank).all():
            notes.append("Each labelled node has exactly one of the labels, so they are one-hot classes.")
            return np.where(has_one, values.argmax(1), UNLABELLED), None, None
    elif (values == -1).any() and (values == 1).any() and (_is_mark(values) | (values == 1)).all():
        return np.select([values == -1, values == 1], [0, 1], UNLABELLED), ["-1", "1"], None
    return values, None, None


def without_idle_classes(
    task: Task, targets: np.ndarray, splits: np.ndarray, keep_empty: bool, notes: list[str]
) -> tuple[Task, np.ndarray]:
    """Leave out the classes that are in no split and, unless `keep_empty`, those that no node has."""
    if isinstance(task, Regression):
        for name, amounts in zip(task.names, targets[splits.any(0)].T, strict=True):
            if len(np.unique(amounts[~np.isnan(amounts)])) < 2:
                raise InputError(
                    f"The amount {name!r} does not vary in the splits, so there is nothing to learn."
                )
    if not isinstance(task, Multiclass):
        return task, targets
    kept, unsplit = keep_empty | (task.sizes(targets) > 0), classes_in_no_split(targets, splits)
    kept[unsplit] = False
    if np.count_nonzero(kept) < 2:
        raise InputError("Every node in the splits has the same class, so there is nothing to learn.")
    if len(unsplit):
        notes.append(f"Took {quoted(task.names[c] for c in unsplit)} for no label: it is in no split.")
    numbers = np.append(np.where(kept, kept.cumsum() - 1, UNLABELLED), UNLABELLED)
    return task.read(numbers[targets], [task.names[c] for c in np.flatnonzero(kept)])


def numbered_like(values: np.ndarray, like: GraphInfo, notes: list[str]) -> np.ndarray:
    """Labels that came with no names, under the class numbers of a model's training graph."""
    task = task_class(like.task)(names=like.classes)
    if not isinstance(task, Multiclass) and values.ndim == 1 and task.width > 1 and _is_mark(values).all():
        return np.full((len(values), task.width), np.nan)
    if not isinstance(task, Multiclass) or values.dtype.kind not in "biuf":
        return values
    if values.ndim == 2 and values.shape[1] > 1:
        values = np.where(np.count_nonzero(values == 1, axis=1) == 1, values.argmax(1), np.nan)
    found, places = np.unique(values.astype(np.float64).reshape(-1), return_inverse=True)
    numbers = {name: number for number, name in enumerate(like.classes)}
    renumbered = np.array([numbers.get(f"{value:.15g}", UNLABELLED) for value in found])
    if len(unseen := found[(renumbered == UNLABELLED) & ~_is_mark(found)]):
        names = quoted(f"{value:.15g}" for value in unseen[:6])
        notes.append(f"Ignored labels that the training graph lacks, such as {names}.")
    return renumbered[places]


def _is_mark(values: np.ndarray) -> np.ndarray:
    return np.isin(values, UNLABELLED_MARKS) | (values != values)
