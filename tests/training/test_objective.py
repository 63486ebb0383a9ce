import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from csa_dist.training.objective import Objective

LOGITS = torch.randn(7, 4, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("balanced", [False, True])
def test_single_labels_with_an_absent_class_and_padding(balanced):
    labels = torch.tensor([0, 0, 0, 0, 1, 3, -1])
    weights = compute_sample_weight("balanced" if balanced else None, labels[:6].numpy())
    chances = LOGITS[:6].softmax(1).numpy()
    wanted = log_loss(labels[:6].numpy(), chances, labels=range(4), sample_weight=weights, normalize=False)
    assert Objective(labels[:6], 4, balanced)(LOGITS, labels).item() == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("balanced", [False, True])
def test_flags_are_averaged_over_classes_and_unknown_ones_count_for_nothing(balanced):
    labels = np.array([[1, 0, -1, 0], [0, 0, 1, 1], [0, 1, 0, 1], [0, -1, 0, 1], *[[-1] * 4] * 3], np.int8)
    ones_weigh = np.array([3, 2, 2, 1 / 3]) if balanced else 1
    chances = LOGITS.sigmoid().numpy()
    wanted = (
        -((labels == 1) * ones_weigh * np.log(chances) + (labels == 0) * np.log1p(-chances)).mean(1).sum()
    )
    labels = torch.from_numpy(labels)
    assert Objective(labels, 4, balanced)(LOGITS, labels).item() == pytest.approx(wanted, rel=1e-5)


def test_the_margin_leans_toward_the_label():
    logits, labels = torch.tensor([[3.0, 0.0, 0.0]] * 3), torch.tensor([0, 1, -1])
    assert Objective(labels[:2], 3, False).margin(logits, labels).tolist() == [2, -1, 0]
    flags = torch.tensor([[1, 0, 0], [0, 1, 1], [-1, 1, 0]])
    assert Objective(flags, 3, False).margin(logits, flags).tolist() == [1, -1, 0]
