"""What a step reports."""

from typing import NamedTuple

from torch import Tensor


class Figures(NamedTuple):
    """Means over the step's seeds. The first four are CSA's `Losses`. Checkpoints rely on the order."""

    loss: Tensor
    task_loss: Tensor
    csa_loss: Tensor
    causal_effect: Tensor
    history_coverage: Tensor  # the share of seeds that found stored scores
    history_age: Tensor  # in steps; zero for a seed that found none
