"""The weights of the epoch that validated best, and when to stop looking for a better one."""

from typing import NamedTuple

from csa_dist.training.network import Network
from csa_dist.training.state import EpochRecord, RunState

HAIR = 0.003
"""A lead of less than this share of the score is no reason to keep a less trained epoch."""


class Validation(NamedTuple):
    score: float
    loss: float


class Best:
    def __init__(self, network: Network, higher_is_better: bool, patience: int | None) -> None:
        self.network, self.weights = network, network.snapshot()
        self._sign, self._patience = 1 if higher_is_better else -1, patience

    def consider(self, state: RunState, epoch: int, found: Validation) -> None:
        """A right ranking can come long before the right probabilities do. So an epoch that ties with the
        highest score, or nearly, takes over if its loss is lower.
        """
        lead = 1.0 if state.best_score is None else self._sign * (found.score - state.best_score)
        is_sharper = state.best_loss is not None and found.loss < state.best_loss
        if lead > 0 or (lead >= -HAIR * abs(found.score) and is_sharper):
            state.best_epoch, state.best_loss, self.weights = epoch, found.loss, self.network.snapshot()
        if lead > 0:
            state.best_score = found.score

    def is_out_of_patience(self, state: RunState, record: EpochRecord) -> bool:
        reached = next(line for line in (*state.records, record) if line["valid"] == state.best_score)
        return bool(self._patience and record["epoch"] - reached["epoch"] >= self._patience)

    def restore(self) -> None:
        self.network.load_state_dict(self.weights)
