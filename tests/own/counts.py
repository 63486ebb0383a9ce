"""A new kind of target: how often something happened, under a Poisson loss."""

import numpy as np
import torch.nn.functional as F

from csa_dist.tasks import Metric, Task


def absolute_error(task, estimates, targets):
    return float(np.abs(estimates - targets).mean())


class Counts(Task):
    name, dtype, missing = "counts", np.int64, -7
    metrics = {"absolute_error": Metric(absolute_error, higher_is_better=False)}  # noqa: RUF012

    @classmethod
    def read(cls, values, names):
        return cls(names=["count"]), values.astype(cls.dtype)

    def holds(self, targets):
        return targets.dtype == self.dtype

    def loss(self, outputs, targets, weights):
        return (
            F.poisson_nll_loss(outputs[:, 0], targets.float(), reduction="none") * self.known(targets)
        ).sum()

    def estimates(self, outputs):
        return outputs[:, 0].exp().cpu().numpy()

    def columns(self, estimates, probabilities):
        return {"expected_count": estimates}
