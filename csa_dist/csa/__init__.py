"""Causal Supervision of Attention (Wang et al., IJCAI 2023): the counterfactual schemes and the loss."""

from csa_dist.config.schema import CsaConfig
from csa_dist.csa.last import LastSupervision
from csa_dist.csa.schemes import SCHEMES, Attention, Past, Setting, scheme_named, with_history
from csa_dist.csa.supervision import Losses, Objective, Supervision
from csa_dist.models import AttentionModel

__all__ = [
    "SCHEMES",
    "Attention",
    "Losses",
    "Objective",
    "Past",
    "Setting",
    "Supervision",
    "scheme_named",
    "supervision_of",
    "with_history",
]


def supervision_of(model: AttentionModel, config: CsaConfig) -> Supervision:
    if config.last:
        return LastSupervision(config, model)
    return Supervision(config, dict(enumerate(model.layers)), model.shape.classes)
