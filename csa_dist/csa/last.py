"""The "Last" ablation of the paper's Table 3: no probe, and the effect is read off the final output.

    effect_l = outputs - outputs under do(A_l = a*)

The layers above l are run again, under the same dropout masks.
"""

from dataclasses import replace
from typing import Any

from torch import Tensor

from csa_dist.config.schema import CsaConfig
from csa_dist.csa.supervision import Intervention, Supervision
from csa_dist.errors import InputError
from csa_dist.import_paths import is_import_path
from csa_dist.models import AttentionModel, Inputs


class LastSupervision(Supervision):
    def __init__(self, config: CsaConfig, model: AttentionModel) -> None:
        super().__init__(config, dict(enumerate(model.layers)), model.shape.classes)
        self._models = [model]  # in a list, so that its parameters do not become this module's too
        if any(layer is not model.layers[-1] for layer in self.remembered_layers):
            raise InputError(
                "csa.last intervenes on every node, and only training nodes have a history. "
                f"Use another csa.scheme, or the last layer: csa.layers={len(model.layers)}."
            )

    def effect(self, on: Intervention, outputs: Tensor | None, given: Any) -> Tensor:
        (model,), index = self._models, on.layer.index

        def rerun(inputs: Inputs, weights: Tensor | None) -> Tensor:
            x = model.advance(on.layer, inputs, on.draws, weights)
            return model.walk(
                x, [above.block for above in given[index + 1 :]], on.draws, inputs.cohort
            ).outputs

        attention = self.counterfactual(on, given[index].block)
        assert attention is not None and outputs is not None
        # `outputs` may hold a user's dropout or bf16's rounding, and no rerun does.
        if is_import_path(model.config.name) or outputs.element_size() < 4:
            outputs = rerun(given[index], None)
        return outputs - rerun(replace(given[index], block=attention.block), attention.weights)
