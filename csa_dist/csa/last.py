"""The "Last" ablation of the paper's Table 3: no probe, and the effect is read off the final output.

    effect_l = logits - logits under do(A_l = a*)

The layers above l are run again, under the same dropout masks.
"""

from dataclasses import replace

import torch
from torch import Tensor

from csa_dist.csa.schemes import Setting
from csa_dist.csa.supervision import Supervision
from csa_dist.models import AttentionModel, Inputs
from csa_dist.ops import Draws, Purpose


def counterfactual_logits(
    supervision: Supervision,
    model: AttentionModel,
    given: list[Inputs],
    index: int,
    draws: Draws,
    past: tuple[Tensor, Tensor] | None,
) -> Tensor:
    """The seeds' logits after an intervention on all rows of one layer. `given` is the factual pass's."""
    layer, inputs = model.layers[index], given[index]
    bounds = supervision.config.bounds or layer.weight_range
    assert supervision.scheme is not None
    with torch.no_grad():
        key = draws.key(Purpose.COUNTERFACTUAL, index)
        attention = supervision.scheme(Setting(layer, inputs.block, key, bounds, past))
    assert attention is not None
    out = layer.under(replace(inputs, block=attention.block), attention.weights, draws)
    x = layer.activated(out, inputs.block, draws)
    for above, factual in zip(model.layers[index + 1 :], given[index + 1 :], strict=True):
        x = above(above.inputs(x, factual.block), draws)
    return model.readout(x)
