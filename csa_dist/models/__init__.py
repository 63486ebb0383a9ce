"""The attention models, one a file."""

from typing import Any

from csa_dist.config.loading import explaining_keys
from csa_dist.config.models import ModelConfig, MultiheadConfig, read_model_config
from csa_dist.errors import InputError
from csa_dist.import_paths import imported, is_import_path
from csa_dist.models.deepgat import DeepGat
from csa_dist.models.fagcn import Fagcn
from csa_dist.models.gat import Gat
from csa_dist.models.gatv2 import Gatv2
from csa_dist.models.inputs import Inputs, NodeRows, Rows, Shape
from csa_dist.models.layer import AttentionLayer
from csa_dist.models.model import AttentionModel, Pass
from csa_dist.models.norms import Cohort
from csa_dist.models.unimp import Unimp
from csa_dist.models.wrgat import Wrgat

__all__ = [
    "MODELS",
    "AttentionLayer",
    "AttentionModel",
    "Cohort",
    "Inputs",
    "MultiheadConfig",
    "NodeRows",
    "Pass",
    "Rows",
    "Shape",
    "build_model",
    "checked_config",
    "model_class",
    "option",
]

MODELS: dict[str, type[AttentionModel]] = {
    "deepgat": DeepGat,
    "gat": Gat,
    "gatv2": Gatv2,
    "unimp": Unimp,
    "fagcn": Fagcn,
    "wrgat": Wrgat,
}


def model_class(name: str) -> type[AttentionModel]:
    if not is_import_path(name):
        return MODELS[name]
    found = imported("model.name", name)
    if not (isinstance(found, type) and issubclass(found, AttentionModel)):
        raise InputError(
            f"model.name is '{name}', which is not a subclass of csa_dist.models.AttentionModel. "
            "To add CSA to a PyG model, use csa_dist.plugin.CSA in your own loop."
        )
    if found.forward is not AttentionModel.forward:
        raise InputError(
            f"{name} has a forward() of its own, which layer-wise inference would not follow. "
            "Move that work into `embed`, the `stack` or `readout`."
        )
    return found


def checked_config(config: ModelConfig) -> ModelConfig:
    """The keys in their model's own class, which is imported if it is a user's."""
    model_class(config.name)
    with explaining_keys("model"):
        return read_model_config(config.model_dump(exclude_unset=True), trusted=True)


def build_model(config: ModelConfig, shape: Shape) -> AttentionModel:
    model = model_class(config.name)(checked_config(config), shape)
    if [layer.index for layer in model.layers] != list(range(model.config.layers)):
        raise InputError(
            f"{config.name} must have model.layers attention layers in its `stack`, with the indices 0 to "
            f"{model.config.layers - 1} in order. It has {[layer.index for layer in model.layers]}."
        )
    return model


def option(config: ModelConfig, key: str) -> Any:
    """A key that the engine acts on for any model that has it, such as `label_share`; otherwise 0."""
    return getattr(checked_config(config), key, 0)
