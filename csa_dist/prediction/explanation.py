"""Where a node's attention went, and what it would have been told without it."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from csa_dist.csa.schemes import Setting, dummy
from csa_dist.models import AttentionLayer, AttentionModel, Inputs
from csa_dist.ops.cpu.launch import serial

NONE = -1


def with_even_attention(model: AttentionModel) -> AttentionModel:
    """A copy under the paper's intervention do(A = a*) in every layer, with Eq. 3's dummy attention."""
    model = deepcopy(model)
    for layer in model.layers:
        layer.attend = partial(_attend_evenly, layer)  # type: ignore[method-assign]
    return model


def _attend_evenly(layer: AttentionLayer, inputs: Inputs) -> Tensor:
    no_key = torch.empty(0)
    return layer.combine(
        inputs, dummy(Setting(layer, inputs.block, no_key, layer.weight_range, None)).weights
    )


@serial
def strongest(offsets: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """Each destination's `count` slots of greatest size, then NONE. A negative size rules a slot out."""
    chosen = np.full((len(offsets) - 1, count), NONE, np.int64)
    for row in range(len(offsets) - 1):
        best = chosen[row]
        for slot in range(offsets[row], offsets[row + 1]):
            if sizes[slot] < 0:
                continue
            place = count
            while place > 0 and (best[place - 1] == NONE or sizes[best[place - 1]] < sizes[slot]):
                place -= 1
                if place + 1 < count:
                    best[place + 1] = best[place]
            if place < count:
                best[place] = slot
    return chosen
