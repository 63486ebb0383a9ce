"""The causal effect of a layer's attention, whose cross-entropy is the added term of the paper's Eq. 4.

    effect_l = P_l (h - h')
    loss     = CE(prediction, y) + sum over l of lambda_l * CE(effect_l, y)

h is layer l's output under its own attention, h' its output from the same input under a scheme's, and P_l a
linear probe. Both are taken after the activation and before dropout. The loss needs labels, so only the
seeds' rows are computed.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.schema import CsaConfig
from csa_dist.csa.schemes import Attention, Setting, scheme_named
from csa_dist.errors import InputError
from csa_dist.models import AttentionLayer, AttentionModel, Inputs
from csa_dist.ops import Draws, Purpose


class Supervision(nn.Module):
    def __init__(self, config: CsaConfig, model: AttentionModel) -> None:
        super().__init__()
        self.config = config
        self.scheme = scheme_named(config.scheme) if config.weights else None
        self.probes = nn.ModuleDict()
        for index in sorted(config.weights):
            layer = model.layers[index]
            if config.bounds and config.bounds[0] < layer.weight_range[0]:
                raise InputError(f"csa.bounds cannot go below {layer.weight_range[0]:g} for this model.")
            if not config.last:
                self.probes[str(index)] = nn.Linear(layer.out_width, model.shape.classes, bias=False)

    def effect(
        self,
        layer: AttentionLayer,
        inputs: Inputs,
        scores: Tensor,
        draws: Draws,
        past: tuple[Tensor, Tensor] | None,
    ) -> Tensor:
        """[seeds, classes] for the seeds' `inputs`, whose factual scores are `scores`."""

        def output(attention: Attention) -> Tensor:
            under = layer.under(replace(inputs, block=attention.block), attention.weights, draws)
            return ops.activate(under, layer.activation)

        assert self.scheme is not None
        key = draws.key(Purpose.COUNTERFACTUAL, layer.index)
        setting = Setting(layer, inputs.block, key, self.config.bounds or layer.weight_range, past)
        with torch.no_grad():
            counterfactual = self.scheme(setting)
        factual = output(setting.normalised(scores))
        difference = factual if counterfactual is None else factual - output(counterfactual)
        return self.probes[str(layer.index)](difference)
