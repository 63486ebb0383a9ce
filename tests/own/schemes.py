"""A new scheme with history."""

import torch

from csa_dist.csa import with_history


@with_history
def opposite_of_the_past(setting):
    scores, written = setting.past
    return setting.normalised(torch.where(written[:, None], -scores, 0))
