"""The weights of the epoch that validated best, and when to stop looking for a better one."""

from csa_dist.training.network import Network
from csa_dist.training.state import EpochRecord, RunState


class Best:
    def __init__(self, network: Network, higher_is_better: bool, patience: int | None) -> None:
        self.network, self.weights = network, network.snapshot()
        self._sign, self._patience = 1 if higher_is_better else -1, patience

    def consider(self, state: RunState, record: EpochRecord) -> None:
        score = record["valid"]
        # A perfect ranking can come long before the right decisions do, so of such epochs the last wins.
        if state.best_score is None or self._sign * (score - state.best_score) > 0 or self._sign * score == 1:
            state.best_score, state.best_epoch = score, record["epoch"]
            self.weights = self.network.snapshot()

    def is_out_of_patience(self, state: RunState, record: EpochRecord) -> bool:
        reached = next(line for line in (*state.records, record) if line["valid"] == state.best_score)
        return bool(self._patience and record["epoch"] - reached["epoch"] >= self._patience)

    def restore(self) -> None:
        self.network.load_state_dict(self.weights)
