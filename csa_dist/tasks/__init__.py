"""The kinds of target, one a file. Importing them loads neither torch nor scikit-learn."""

import numpy as np

from csa_dist.errors import InputError, suggest
from csa_dist.import_paths import imported, is_import_path
from csa_dist.tasks.base import Columns, Metric, Task
from csa_dist.tasks.binary import Binary
from csa_dist.tasks.multiclass import Multiclass
from csa_dist.tasks.multilabel import Multilabel
from csa_dist.tasks.regression import Regression

__all__ = [
    "TASKS",
    "Binary",
    "Columns",
    "Metric",
    "Multiclass",
    "Multilabel",
    "Regression",
    "Task",
    "task_class",
    "usual_task",
]

TASKS: dict[str, type[Task]] = {task.name: task for task in (Binary, Multiclass, Multilabel, Regression)}


def task_class(name: str) -> type[Task]:
    if is_import_path(name):
        found = imported("The task", name)
        if not (isinstance(found, type) and issubclass(found, Task)):
            raise InputError(f"The task is '{name}', which is not a subclass of csa_dist.tasks.Task.")
        return found
    if name not in TASKS:
        raise InputError(f"Unknown task '{name}'.{suggest(name, TASKS)} Known: {', '.join(TASKS)}.")
    return TASKS[name]


def usual_task(labels: np.ndarray) -> type[Task]:
    """What labels of this shape are taken for when no task is named."""
    return Multilabel if labels.ndim == 2 and labels.shape[1] != 1 else Multiclass
