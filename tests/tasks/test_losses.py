import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from csa_dist.tasks import Multiclass, Multilabel

LOGITS = torch.randn(7, 4, generator=torch.Generator().manual_seed(0))


def loss(kind, targets, trained, balanced):
    task = kind(names=list("abcd"))
    weights = torch.tensor(task.balancing_weights(targets[:trained].numpy())).float() if balanced else None
    return task.loss(LOGITS, targets, weights).item()


@pytest.mark.parametrize("balanced", [False, True])
def test_single_labels_with_an_absent_class_and_padding(balanced):
    labels = torch.tensor([0, 0, 0, 0, 1, 3, -1])
    weights = compute_sample_weight("balanced" if balanced else None, labels[:6].numpy())
    chances = LOGITS[:6].softmax(1).numpy()
    wanted = log_loss(labels[:6].numpy(), chances, labels=range(4), sample_weight=weights, normalize=False)
    assert loss(Multiclass, labels, 6, balanced) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("balanced", [False, True])
def test_flags_are_averaged_over_classes_and_unknown_ones_count_for_nothing(balanced):
    labels = np.array([[1, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 0, 1], *[[-1] * 4] * 3], np.int8)
    ones_weigh = np.array([3, 1, 3, 1 / 3]) if balanced else 1
    chances = LOGITS.sigmoid().numpy()
    wanted = (
        -((labels == 1) * ones_weigh * np.log(chances) + (labels == 0) * np.log1p(-chances)).mean(1).sum()
    )
    labels = torch.from_numpy(labels)
    assert loss(Multilabel, labels, 4, balanced) == pytest.approx(wanted, rel=1e-5)


def test_the_margin_leans_toward_the_label():
    logits, labels = torch.tensor([[3.0, 0.0, 0.0]] * 3), torch.tensor([0, 1, -1])
    single, several = Multiclass(names=list("abc")), Multilabel(names=list("abc"))
    assert [single.margin(logits[[n]], labels[[n]]) for n in range(3)] == [2, -1, 0]
    flags = torch.tensor([[1, 0, 0], [0, 1, 1], [-1, 1, 0]])
    assert [several.margin(logits[[n]], flags[[n]]) for n in range(3)] == [1, -1, 0]
