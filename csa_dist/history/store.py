"""One layer's past attention scores, for the in-edges of the training nodes that one worker owns.

A worker draws its seeds from its own shards, so a step makes no remote call and an edge has one writer.
A node's scores are always written together, so one stamp for each node says whether and when they were.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from csa_dist.ops import EMPTY, Block

NEVER = -1
HALF_MAX = torch.finfo(torch.float16).max


@dataclass(frozen=True)
class _Places:
    rows: Tensor  # for each destination
    slots: Tensor  # for each slot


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
        order = np.append(np.argsort(nodes), len(nodes))
        self._sorted_nodes = torch.from_numpy(np.append(nodes, np.int32(2**31 - 1))[order]).to(device)
        self._sorted_rows = torch.from_numpy(order).to(device)
        self._starts = torch.from_numpy(starts).to(device)
        self._self_loops = self_loops
        allocate = allocate or partial(torch.empty, device=device)
        self.scores = allocate((int(starts[-1]) + 1, heads), dtype=torch.float16).zero_()
        self.written_at = torch.full((len(nodes) + 1,), NEVER, device=device)

    def read(self, block: Block, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's stored scores, and the step at which each destination's were written, or NEVER.

        `seeds` are the block's destinations, with -1 where one is only padding.
        """
        places = self._locate(block, seeds)
        return self.scores.index_select(0, places.slots).float(), self.written_at[places.rows]

    def write(self, block: Block, seeds: Tensor, scores: Tensor, step: Tensor, centre: bool) -> None:
        """Store the scores of a block that holds all in-edges of its destinations.

        Where only differences matter, `centre` spends fp16's precision on them.
        """
        places, scores = self._locate(block, seeds), scores.detach().float()
        if centre and block.num_slots:
            first_slots = block.offsets[:-1].clamp(max=block.num_slots - 1)
            scores = block.spread(-scores[first_slots].nan_to_num(neginf=0.0)).add_(scores)
        self.scores.index_copy_(0, places.slots, scores.half().clamp(-HALF_MAX, HALF_MAX))
        self.written_at.index_copy_(0, places.rows, step.expand(len(seeds)))
        self.written_at[-1:].fill_(NEVER)

    def shard(self, shard: int) -> dict[str, Tensor]:
        """Views of one shard's arrays, to save or to load into. Their layout ignores the worker count."""
        rows, slots = self._spans[shard]
        return {"scores": self.scores[slots], "written_at": self.written_at[rows]}

    def rows_of(self, seeds: Tensor) -> Tensor:
        found = torch.searchsorted(self._sorted_nodes, seeds)
        owned = self._sorted_nodes[found] == seeds
        return torch.where(owned, self._sorted_rows[found], len(self.written_at) - 1)

    def _locate(self, block: Block, seeds: Tensor) -> _Places:
        if self not in block.derived:
            rows = self.rows_of(seeds)
            owned = rows < len(self.written_at) - 1
            starts = self._starts[rows]
            to_slot = starts + self._self_loops - block.graph.offsets[block.nodes]
            is_self = block.edge_ids >= block.graph.num_edges
            slots = torch.where(is_self, block.spread(starts), block.spread(to_slot) + block.edge_ids)
            is_real = block.spread(owned) & (block.sources != EMPTY)
            block.derived[self] = _Places(rows, torch.where(is_real, slots, len(self.scores) - 1))
        return block.derived[self]
