import pytest
from torch import nn

from csa_dist.training.best import Best, Validation
from csa_dist.training.state import RunState


class Weights(nn.Module):
    def snapshot(self):
        return {}


@pytest.mark.parametrize(
    ("epochs", "kept"),
    [
        ([(1.0, 0.69), (1.0, 0.3), (1.0, 0.4)], 2),
        ([(0.990, 0.69), (0.989, 0.1), (0.95, 0.05)], 2),
        ([(0.990, 0.6), (0.988, 0.5), (0.986, 0.4)], 2),  # hairs do not add up
        ([(0.9, 0.1), (0.91, 0.5)], 2),
    ],
)
def test_a_tie_or_a_hairs_lead_goes_to_the_lower_loss(epochs, kept):
    best, state = Best(Weights(), True, None), RunState()
    for epoch, found in enumerate(epochs, 1):
        best.consider(state, epoch, Validation(*found))
    assert state.best_epoch == kept
