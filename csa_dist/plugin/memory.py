"""Scheme III's history for a user's own loop, keyed by their ids for edges and for nodes' own loops."""

from typing import Any

import torch
from torch import Tensor, nn

from csa_dist.errors import InputError
from csa_dist.ops import Block
from csa_dist.ops.reference import HALF_MAX

MAX_ID = 2**31


class Memory(nn.Module):
    """Each table grows to the greatest id that it meets. NaN marks what was never written."""

    def __init__(self, heads: int, centre: bool) -> None:
        super().__init__()
        self.centre = centre
        self.tables = {kind: torch.empty(0, heads, dtype=torch.float16) for kind in ("edges", "loops")}

    def exchange(self, block: Block, scores: Tensor, ids: Tensor, is_loop: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slots' stored scores and whether they were ever written. In training, store `scores`.

        A node's edges are written in different batches, so each batch's are centred on their mean: that
        makes them comparable, and gives an unwritten edge's score of zero the weight of a typical one.
        """
        scores = scores.detach()
        if self.centre:
            scores = scores - block.spread(block.total(scores) / block.offsets.diff().clamp(min=1)[:, None])
        past = torch.empty_like(scores)
        for kind, slots in (("edges", ~is_loop), ("loops", is_loop)):
            table = self._grown(kind, ids[slots])
            past[slots] = table[ids[slots]].to(past.dtype)
            if self.training:
                table[ids[slots]] = scores[slots].clamp(-HALF_MAX, HALF_MAX).half()
        return past, ~past[:, 0].isnan()

    def get_extra_state(self) -> dict[str, Tensor]:
        return {kind: table.clone() for kind, table in self.tables.items()}

    def set_extra_state(self, state: Any) -> None:
        self.tables = {kind: table.clone() for kind, table in state.items()}

    def _grown(self, kind: str, ids: Tensor) -> Tensor:
        table = self.tables[kind].to(ids.device)
        lowest, highest = map(int, ids.aminmax()) if len(ids) else (0, -1)
        if lowest < 0 or highest >= MAX_ID:
            raise InputError(
                f"edge_ids and node_ids are places in the whole graph, from 0 to {MAX_ID - 1:,}."
            )
        if highest >= len(table):
            added = max(highest + 1 - len(table), len(table) // 4)
            table = torch.cat([table, table.new_full((added, table.shape[1]), torch.nan)])
        self.tables[kind] = table
        return table
