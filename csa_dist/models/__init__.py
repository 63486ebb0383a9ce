"""The attention models, one a file."""

from csa_dist.errors import InputError, suggest
from csa_dist.models.base import AttentionLayer, AttentionModel, Inputs, Rows, Shape
from csa_dist.models.fagcn import Fagcn
from csa_dist.models.gat import Gat
from csa_dist.models.gatv2 import Gatv2
from csa_dist.models.unimp import Unimp

__all__ = ["MODELS", "AttentionLayer", "AttentionModel", "Inputs", "Rows", "Shape", "model_class"]

MODELS: dict[str, type[AttentionModel]] = {"gat": Gat, "gatv2": Gatv2, "unimp": Unimp, "fagcn": Fagcn}


def model_class(name: str) -> type[AttentionModel]:
    if name not in MODELS:
        raise InputError(f"Unknown model.name '{name}'.{suggest(name, MODELS)} Known: {', '.join(MODELS)}.")
    return MODELS[name]
