"""Each model's own keys. They stand apart from the models so that reading a recipe does not load torch."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from csa_dist.config.section import Lower, Rate, Section, lower
from csa_dist.errors import InputError, suggest
from csa_dist.import_paths import imported, is_import_path

MAX_LAYERS = 16


class ModelConfig(Section):
    """The keys that every model has."""

    name: Annotated[str, Lower] = "gat"
    layers: int = Field(2, ge=1, le=MAX_LAYERS)
    width: int = Field(32, ge=1, le=4096)
    dropout: Rate = 0.5
    input_dropout: Rate = 0.0
    attention_dropout: Rate = 0.0


class MultiheadConfig(ModelConfig):
    heads: int = Field(4, ge=1, le=64)
    output_heads: int = Field(1, ge=1, le=64)
    skip: bool = True


class UnimpConfig(MultiheadConfig):
    label_share: Rate = 0.0


class DeepGatConfig(ModelConfig):
    heads: int = Field(4, ge=1, le=64)
    skip: bool = True
    residuals: bool = False
    norm: Annotated[Literal["batch", "layer", "none"], Lower] = "batch"
    label_share: Rate = 0.0
    summaries: bool = True
    bins: int = Field(8, ge=1, le=64)
    trees: bool = False

    @model_validator(mode="after")
    def _trees_read_summaries(self) -> Self:
        if self.trees and not self.summaries:
            raise ValueError("model.trees reads the summaries. Add model.trees=false.")
        return self


class FagcnConfig(ModelConfig):
    residual: float = Field(0.3, ge=0)


class WrgatConfig(ModelConfig):
    relations: int = Field(10, ge=1, le=16)


class ImportedModelConfig(ModelConfig):
    """A user's model's keys as they were written. They are checked when its class is imported."""

    model_config = ConfigDict(extra="allow")


MODEL_CONFIGS: dict[str, type[ModelConfig]] = {
    "deepgat": DeepGatConfig,
    "gat": MultiheadConfig,
    "gatv2": MultiheadConfig,
    "unimp": UnimpConfig,
    "fagcn": FagcnConfig,
    "wrgat": WrgatConfig,
}
FORMAT_1_KEYS = {*UnimpConfig.model_fields, "residual", "relations"}
"""Runs and studies of format 1 list all of these, whatever the model."""


def config_class(name: str) -> type[ModelConfig]:
    """Imports a user's model."""
    if is_import_path(name):
        return getattr(imported("model.name", name), "config_class", MultiheadConfig)
    if name not in MODEL_CONFIGS:
        known = ", ".join(MODEL_CONFIGS)
        raise InputError(f"Unknown model.name '{name}'.{suggest(name, MODEL_CONFIGS)} Known: {known}.")
    return MODEL_CONFIGS[name]


def read_model_config(keys: Mapping[str, Any], trusted: bool = False) -> ModelConfig:
    """The keys in their model's own class. A user's is imported only if it is `trusted`."""
    name = str(lower(keys.get("name", "gat")))
    if is_import_path(name) and not trusted:
        return ImportedModelConfig(**keys)
    kind = config_class(name)
    if keys.keys() == FORMAT_1_KEYS:
        keys = {key: value for key, value in keys.items() if key in kind.model_fields}
    for key in keys:
        if key not in kind.model_fields:
            own = ", ".join(other for other in kind.model_fields if other != "name")
            raise InputError(f"The model {name} has no key 'model.{key}'. Its keys are {own}.")
    return kind(**keys)
