"""Every key of a run's configuration. docs/configuration.md explains them to users."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from csa_dist.config.models import ModelConfig, MultiheadConfig, read_model_config
from csa_dist.config.section import Count, Lower, Rate, Section, lower

SHARDS = 64
"""Training nodes fall into this many shards, whatever the worker count; so it is also the most workers."""

SCHEME_NUMERALS = {"i": "random", "ii": "identity", "iii": "history"}


def _scheme(value: Any) -> Any:
    name = "none" if value is None else lower(value)
    return SCHEME_NUMERALS.get(name, name) if isinstance(name, str) else name


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int | float) else value


def _fanout(value: Any) -> Any:
    return None if lower(value) == "all" else _as_list(value)


def _model(keys: Any) -> Any:
    return read_model_config(keys) if isinstance(keys, Mapping) else keys


Fanout = Annotated[
    Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1)] | None,
    BeforeValidator(_fanout),
]


class DataConfig(Section):
    source: str | None = None
    root: str | None = None
    split: int = Field(0, ge=0)
    task: str | None = None
    feature_noise: float = Field(0.0, ge=0, le=1)
    added_edges: float = Field(0.0, ge=0, le=10)


class SamplingConfig(Section):
    method: Annotated[Literal["neighbour", "labor"], Lower] = "neighbour"
    fanout: Fanout = [10]


class CsaConfig(Section):
    scheme: Annotated[str, BeforeValidator(_scheme)] = "history"
    layers: Annotated[list[int], BeforeValidator(_as_list), Field(min_length=1)] = [1]
    weight: Annotated[list[Annotated[float, Field(ge=0)]], BeforeValidator(_as_list)] = [0.4]
    bounds: Annotated[tuple[float, float] | None, BeforeValidator(_as_list)] = None
    last: bool = False
    offset: bool = False

    @property
    def weights(self) -> dict[int, float]:
        """Lambda by supervised layer, counted from 0; empty when CSA is off."""
        if self.scheme == "none":
            return {}
        weights = self.weight * len(self.layers) if len(self.weight) == 1 else self.weight
        return {layer - 1: weight for layer, weight in zip(self.layers, weights, strict=True)}


class TrainConfig(Section):
    epochs: Count = 100
    max_steps: Count | None = None
    batch_size: Count | None = 512
    seed: int = Field(0, ge=0, lt=2**32)
    learning_rate: float = Field(0.001, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    optimizer: Annotated[Literal["adam", "adamw"], Lower] = "adam"
    warmup_steps: int = Field(0, ge=0)
    decay_steps: Count | None = None
    clip_norm: Annotated[float, Field(gt=0)] | None = None
    label_smoothing: Rate = 0.0
    averaging: Rate = 0.0
    patience: Count | None = None
    class_weights: Annotated[Literal["none", "balanced"], Lower] = "none"
    gpu_precision: Annotated[Literal["bf16", "tf32", "fp32"], Lower] = "bf16"


class EvalConfig(Section):
    enabled: bool = True
    every: Count = 1
    metric: Annotated[str, Lower] = "auto"
    fanout: Fanout = [10]
    exact_up_to_edges: int = Field(5_000_000, ge=0)


class CheckpointConfig(Section):
    every_seconds: float = Field(300.0, ge=0)
    keep: int = Field(2, ge=2)


class ClusterConfig(Section):
    workers: Annotated[int, Field(ge=1, le=SHARDS)] | None = None
    address: str | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], Lower] = "auto"
    threads: Count | None = None
    cuda_graphs: bool = True
    gpu_memory_gib: Annotated[float, Field(ge=0)] | None = None
    max_failures: int = Field(3, ge=0)
    timeout_seconds: float = Field(60.0, gt=0)


class Config(Section):
    data: DataConfig = DataConfig()
    model: Annotated[SerializeAsAny[ModelConfig], BeforeValidator(_model)] = MultiheadConfig()
    sampling: SamplingConfig = SamplingConfig()
    csa: CsaConfig = CsaConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    cluster: ClusterConfig = ClusterConfig()
    auto: tuple[str, ...] = Field((), exclude=True)
    """The keys that are yet to be chosen from the graph. Until then they hold their defaults."""

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        depth, csa, has_depth = self.model.layers, self.csa, "model.layers" not in self.auto
        for layer in csa.layers:
            if layer < 1 or (layer > depth and has_depth):
                raise ValueError(f"csa.layers names layer {layer}, but the model has layers 1 to {depth}.")
        if len(set(csa.layers)) < len(csa.layers):
            raise ValueError(f"csa.layers names a layer twice: {csa.layers}.")
        if len(csa.weight) not in (1, len(csa.layers)):
            raise ValueError(f"csa.weight needs one number, or one for each of csa.layers {csa.layers}.")
        if csa.bounds and csa.bounds[0] >= csa.bounds[1]:
            raise ValueError("csa.bounds needs a lower bound and then a higher one.")
        if csa.last and csa.scheme == "probe_only":
            raise ValueError("csa.last has no probe, so it cannot go with csa.scheme=probe_only.")
        for key, fanout in (("sampling.fanout", self.sampling.fanout), ("eval.fanout", self.eval.fanout)):
            if fanout and len(fanout) not in (1, depth) and has_depth:
                raise ValueError(f"{key} needs one number, or one for each of the model's {depth} layers.")
        return self
