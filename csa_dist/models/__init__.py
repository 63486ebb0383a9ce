"""The attention models, one a file."""

from csa_dist.errors import InputError, suggest
from csa_dist.import_paths import imported, is_import_path
from csa_dist.models.base import AttentionLayer, AttentionModel, Inputs, Rows, Shape
from csa_dist.models.fagcn import Fagcn
from csa_dist.models.gat import Gat
from csa_dist.models.gatv2 import Gatv2
from csa_dist.models.unimp import Unimp
from csa_dist.models.wrgat import Wrgat

__all__ = ["MODELS", "AttentionLayer", "AttentionModel", "Inputs", "Rows", "Shape", "model_class"]

MODELS: dict[str, type[AttentionModel]] = {
    "gat": Gat,
    "gatv2": Gatv2,
    "unimp": Unimp,
    "fagcn": Fagcn,
    "wrgat": Wrgat,
}


def model_class(name: str) -> type[AttentionModel]:
    if is_import_path(name):
        found = imported("model.name", name)
        if not (isinstance(found, type) and issubclass(found, AttentionModel)):
            raise InputError(
                f"model.name is '{name}', which is not a subclass of csa_dist.models.AttentionModel. "
                "To add CSA to a PyG model, use csa_dist.plugin.CSA in your own loop."
            )
        return found
    if name not in MODELS:
        raise InputError(f"Unknown model.name '{name}'.{suggest(name, MODELS)} Known: {', '.join(MODELS)}.")
    return MODELS[name]
