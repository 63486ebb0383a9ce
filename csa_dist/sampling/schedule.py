"""The seeds of every step. They depend on the seed and the training nodes, never on the worker count."""

import math
from dataclasses import dataclass

import numpy as np

from csa_dist.config.schema import SHARDS
from csa_dist.ops.draws import Purpose, step_keys, stream_of


def shard_nodes(train_nodes: np.ndarray, shard: int) -> np.ndarray:
    """A node's shard is its rank among the training nodes, modulo SHARDS."""
    return train_nodes[shard::SHARDS]


def owned_shards(rank: int, workers: int) -> range:
    return range(rank, SHARDS, workers)


@dataclass(frozen=True)
class Epoch:
    batches: list[np.ndarray]  # one worker's seeds for each step, ascending
    batch_sizes: np.ndarray  # the number of seeds in each step over all workers
    resting: np.ndarray  # the training nodes that are no one's seeds in this epoch
    own_resting: np.ndarray  # those of them in this worker's shards


@dataclass(frozen=True)
class Schedule:
    train_nodes: np.ndarray
    batch_size: int | None
    seed: int
    resting_share: float = 0.0  # for models that take the other training nodes' labels as input

    @property
    def seeds_per_epoch(self) -> int:
        return max(1, round(len(self.train_nodes) * (1 - self.resting_share)))

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.seeds_per_epoch / (self.batch_size or self.seeds_per_epoch))

    @property
    def fewest_seeds(self) -> int:
        return self.seeds_per_epoch // self.steps_per_epoch

    def unseen_share(self, steps: int) -> float:
        """The share of the first epoch's seeds that so many steps do not reach."""
        return max(0.0, 1 - steps / self.steps_per_epoch)

    def epoch(self, epoch: int, rank: int = 0, workers: int = 1) -> Epoch:
        order = self._order(epoch)
        cuts = np.arange(self.steps_per_epoch + 1) * self.seeds_per_epoch // self.steps_per_epoch
        *batches, resting = np.split(order, cuts[1:])
        is_mine = np.isin(np.arange(SHARDS), owned_shards(rank, workers))
        own_batches = [self.train_nodes[np.sort(batch[is_mine[batch % SHARDS]])] for batch in batches]
        own_resting = self.train_nodes[resting[is_mine[resting % SHARDS]]]
        return Epoch(own_batches, np.diff(cuts), self.train_nodes[resting], own_resting)

    def _order(self, epoch: int) -> np.ndarray:
        """Ranks among the training nodes: each shard shuffled, then one from each shard in turn.

        Any stretch of the order therefore holds as many seeds of one shard as of another, within two.
        """
        key = step_keys(self.seed, np.array([epoch]), 1)[0, Purpose.ORDER]
        ranks = np.arange(len(self.train_nodes))
        shuffled = np.argsort(((ranks % SHARDS) << 32) | stream_of(key, ranks), kind="stable")
        shards = shuffled % SHARDS
        turns = ranks - np.searchsorted(shards, shards)
        return shuffled[np.argsort(turns * SHARDS + (shards + key) % SHARDS)]
