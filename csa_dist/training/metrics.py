"""Scores of predictions. scikit-learn is imported late, since accuracy alone can do without it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from csa_dist.errors import InputError
from csa_dist.graph import GraphInfo

RANKING_METRICS = ("roc_auc", "average_precision")


def probabilities(logits: Tensor, info: GraphInfo) -> np.ndarray:
    logits = logits.float()
    return (torch.sigmoid(logits) if info.task == "multilabel" else logits.softmax(1)).cpu().numpy()


def decisions(chances: np.ndarray, info: GraphInfo) -> np.ndarray:
    """The likeliest class of each row or, if multilabel, whether each class is likelier than not."""
    return (chances > 0.5).astype(np.int8) if info.task == "multilabel" else chances.argmax(1)


def choose_metric(wanted: str, valid_labels: np.ndarray, info: GraphInfo) -> str:
    """Accuracy for several classes; otherwise ROC-AUC, which a rare positive class cannot fool."""
    can_rank = any(_has_both(truth) for _, truth in _truths(valid_labels, info))
    if wanted == "auto":
        return "roc_auc" if info.task != "multiclass" and can_rank else "accuracy"
    if wanted in RANKING_METRICS and len(valid_labels) and not can_rank:
        raise InputError(
            f"eval.metric={wanted} needs at least two different labels among the validation nodes."
        )
    return wanted


def score(metric: str, chances: np.ndarray, labels: np.ndarray, info: GraphInfo) -> float | None:
    """A ranking metric is the mean over the classes for which it is defined, and None if there are none."""
    if metric == "accuracy":
        return float((decisions(chances, info) == labels)[labels >= 0].mean())
    if metric == "macro_f1":
        return float(np.mean([row["f1"] for row in per_class(chances, labels, info)]))
    from sklearn.metrics import average_precision_score, roc_auc_score

    rank = roc_auc_score if metric == "roc_auc" else average_precision_score
    scores = [
        rank(truth[truth >= 0], chances[truth >= 0, column])
        for column, truth in _truths(labels, info)
        if _has_both(truth)
    ]
    return float(np.mean(scores)) if scores else None


def all_scores(
    metric: str, chances: np.ndarray, labels: np.ndarray, info: GraphInfo
) -> dict[str, float | None]:
    names = [metric, "accuracy", "macro_f1", *(RANKING_METRICS if info.task != "multiclass" else ())]
    return {name: score(name, chances, labels, info) for name in dict.fromkeys(names)}


def per_class(chances: np.ndarray, labels: np.ndarray, info: GraphInfo) -> list[dict[str, Any]]:
    """Precision, recall, F1 and support of each class; if not multilabel, of those present or predicted."""
    from sklearn.metrics import precision_recall_fscore_support

    predicted = decisions(chances, info)
    classes = np.arange(len(info.classes))
    if info.task != "multilabel":
        classes = np.union1d(labels, predicted)
    else:
        predicted, labels = predicted * (labels >= 0), labels.clip(min=0)
    columns = precision_recall_fscore_support(labels, predicted, labels=classes, zero_division=0)
    return [
        {
            "class": info.classes[index],
            "precision": float(p),
            "recall": float(r),
            "f1": float(f),
            "support": int(n),
        }
        for index, p, r, f, n in zip(classes, *columns, strict=True)
    ]


def _truths(labels: np.ndarray, info: GraphInfo) -> Iterator[tuple[int, np.ndarray]]:
    """For each class that is ranked: 1 where a row has it, 0 where not, -1 where that is unknown."""
    if info.task == "multilabel":
        return enumerate(labels.T)
    classes = [1] if info.task == "binary" else np.unique(labels).tolist()
    return ((index, (labels == index).astype(np.int8)) for index in classes)


def _has_both(truth: np.ndarray) -> bool:
    return bool((truth == 0).any() and (truth == 1).any())
