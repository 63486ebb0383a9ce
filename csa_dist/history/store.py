"""One layer's past attention scores, for the in-edges of the training nodes that one worker owns.

A worker draws its seeds from its own shards, so a step makes no remote call and an edge has one writer.
A node's scores are always written together, so one stamp for each node says whether and when they were.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from csa_dist.ops import Block, kernels

NEVER = -1


class HistoryStore:
    def __init__(
        self,
        graph_offsets: np.ndarray,
        shards: dict[int, np.ndarray],
        heads: int,
        self_loops: bool,
        device: torch.device,
        allocate: Callable[..., Tensor] | None = None,
    ) -> None:
        """`shards` gives the nodes of each owned shard. `allocate` is the scores' `torch.empty`."""
        nodes = np.concatenate(list(shards.values()))
        sizes = graph_offsets[nodes + 1] - graph_offsets[nodes] + self_loops
        starts = np.concatenate([[0], np.cumsum(sizes)])
        ends = np.cumsum([len(shard) for shard in shards.values()])
        self._spans = {
            shard: (slice(end - len(members), end), slice(starts[end - len(members)], starts[end]))
            for (shard, members), end in zip(shards.items(), ends, strict=True)
        }
        # A last row and a last slot that belong to no node take the reads and writes of padding.
        rows = np.full(len(graph_offsets), len(nodes), np.int32)  # its last entry is for a seed of -1
        rows[nodes] = np.arange(len(nodes))
        self._rows = torch.from_numpy(rows).to(device)
        self._starts = torch.from_numpy(np.append(starts[:-1], -1)).to(device)
        self._self_loops = self_loops
        allocate = allocate or partial(torch.empty, device=device)
        self.scores = allocate((int(starts[-1]) + 1, heads), dtype=torch.float16).zero_()
        self.written_at = torch.full((len(nodes) + 1,), NEVER, device=device)

    def read(self, block: Block, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's stored scores, and the step at which each destination's were written, or NEVER.

        `seeds` are the block's destinations, with -1 where one is only padding.
        """
        rows = self._rows[seeds]
        scores = kernels(seeds).read_scores(block, self.scores, self._starts[rows], self._self_loops)
        return scores, self.written_at[rows]

    def write(self, block: Block, seeds: Tensor, scores: Tensor, step: Tensor, centre: bool) -> None:
        """Store the scores of a block that holds all in-edges of its destinations.

        Where only differences matter, `centre` spends fp16's precision on them.
        """
        rows, scores = self._rows[seeds], scores.detach().float()
        kernels(seeds).write_scores_(block, self.scores, self._starts[rows], self._self_loops, scores, centre)
        self.written_at[rows] = step
        self.written_at[-1:].fill_(NEVER)

    def shard(self, shard: int) -> dict[str, Tensor]:
        """Views of one shard's arrays, to save or to load into. Their layout ignores the worker count."""
        rows, slots = self._spans[shard]
        return {"scores": self.scores[slots], "written_at": self.written_at[rows]}

    def last_visits(self, seeds: Tensor) -> Tensor:
        return self.written_at[self._rows[seeds]]
