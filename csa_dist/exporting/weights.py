"""Our layers' shapes and parameters, under the names that PyG's layers give them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from csa_dist.models import AttentionModel, option
from csa_dist.models.gat import GatLayer, GatLikeLayer
from csa_dist.models.gatv2 import Gatv2Layer
from csa_dist.models.unimp import Unimp, UnimpLayer

FORMAT = 2  # as in stock_model.py, which is slow to import
Weights = dict[str, Tensor]


def _named(name: str, module: nn.Module | None) -> Weights:
    return dict(module.named_parameters(name)) if module else {}


def _residual(layer: GatLikeLayer) -> Weights:
    """PyG's residual map has no bias, so the skip's joins the layer's."""
    if layer.skip is None:
        return {"bias": layer.bias}
    return {"res.weight": layer.skip.weight, "bias": layer.bias + layer.skip.bias}


def _gat(layer: GatLayer) -> Weights:
    vectors = {"att_src": layer.source_vector[None], "att_dst": layer.destination_vector[None]}
    return _named("lin", layer.value) | vectors | _residual(layer)


def _gatv2(layer: Gatv2Layer) -> Weights:
    maps = _named("lin_l", layer.value) | _named("lin_r", layer.query)
    return maps | {"att": layer.vector[None]} | _residual(layer)


def _unimp(layer: UnimpLayer) -> Weights:
    """PyG keeps a key bias, which softmax cancels, and a skip even where it does not use it."""
    weights = {
        "lin_key.bias": torch.zeros_like(layer.query.bias),
        "lin_skip.weight": torch.zeros(layer.out_width, layer.in_width),
        "lin_skip.bias": torch.zeros(layer.out_width),
    }
    parts = {
        "query": layer.query,
        "key": layer.key,
        "value": layer.value,
        "skip": layer.skip,
        "beta": layer.gate,
    }
    for name, part in parts.items():
        weights |= _named(f"lin_{name}", part)
    return weights


EXPORTS: dict[str, tuple[str, Callable[[Any], Weights]]] = {
    "gat": ("GATConv", _gat),
    "gatv2": ("GATv2Conv", _gatv2),
    "unimp": ("TransformerConv", _unimp),
}


def stock_description(model: AttentionModel, classes: Sequence[str]) -> dict[str, Any]:
    """What `stock_model.Model` is built from: the layers' class and arguments, with no calibration."""
    skip, layers, conv = option(model.config, "skip"), [], EXPORTS.get(model.config.name)
    for layer in model.layers if conv else ():
        shape = {"in_channels": layer.in_width, "out_channels": layer.width, "heads": layer.heads}
        root = (
            {"root_weight": skip, "beta": layer.is_last} if isinstance(model, Unimp) else {"residual": skip}
        )
        layers.append(shape | {"concat": not layer.is_last} | root)
    return {
        "format": FORMAT,
        "conv": conv and conv[0],
        "layers": layers,
        "takes_labels": bool(option(model.config, "label_share")),
        "shown_width": model.shape.task.shown_width,
        "classes": list(classes),
        **{"deep": None, "labels_shape": [0], "graph_size": None, "scale": [1.0], "shift": [0.0]},
    }


def stock_weights(model: AttentionModel) -> Weights:
    """The state of a `stock_model.Model`. Gradients flow through it to our parameters."""
    weights: Weights = {"training_labels": torch.zeros(0)}
    for layer in model.layers if model.config.name in EXPORTS else ():
        weights |= {
            f"convs.{layer.index}.{name}": x for name, x in EXPORTS[model.config.name][1](layer).items()
        }
        if isinstance(layer, UnimpLayer):
            weights |= _named(f"norms.{layer.index + 1}", layer.norm)
    if isinstance(model, Unimp):
        weights |= _named("norms.0", model.norm)
        if model.label_embedding is not None:
            weights["label_embedding.weight"] = model.label_embedding.T
    return weights
