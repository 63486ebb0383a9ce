"""The classification loss, summed over seeds. A label of -1 counts for nothing."""

import torch
import torch.nn.functional as F
from torch import Tensor


class Objective:
    def __init__(self, train_labels: Tensor, classes: int, balanced: bool) -> None:
        """With `balanced`, all classes weigh the same in total; if multilabel, so do ones and zeros."""
        self.multilabel = train_labels.dim() == 2
        self.weights: Tensor | None = None
        if balanced and self.multilabel:
            ones, zeros = ((train_labels == value).sum(0).clamp(min=1) for value in (1, 0))
            self.weights = zeros / ones
        elif balanced:
            counts = torch.bincount(train_labels, minlength=classes)
            self.weights = len(train_labels) / (counts.clamp(min=1) * counts.count_nonzero())

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits = logits.float()
        if not self.multilabel:
            return F.cross_entropy(logits, labels.long(), self.weights, ignore_index=-1, reduction="sum")
        known = (labels >= 0) / labels.shape[1]
        return F.binary_cross_entropy_with_logits(
            logits, labels.clamp(min=0).float(), known, reduction="sum", pos_weight=self.weights
        )

    def margin(self, logits: Tensor, labels: Tensor) -> Tensor:
        """For each row, how far the logits lean toward its label: the true class's less their mean."""
        logits = logits.float()
        if self.multilabel:
            return (logits * (2 * labels - 1) * (labels >= 0)).mean(1)
        true_class = logits.gather(1, labels.clamp(min=0).long()[:, None]).squeeze(1)
        return (true_class - logits.mean(1)) * (labels >= 0)
