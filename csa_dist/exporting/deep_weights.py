"""The default model's shape and parameters, as `stock_deepgat.py` takes them."""

from typing import Any

import torch
from torch import Tensor

from csa_dist.inference.fitted import Fitted
from csa_dist.models.deepgat import DeepGat, DeepGatLayer
from csa_dist.models.encoder import LENGTH
from csa_dist.models.norms import BatchNorm


def deep_description(model: DeepGat, fitted: Fitted) -> dict[str, Any]:
    encoder, blend = model.encoder, fitted.blend
    return model.config.model_dump() | {
        "edge_features": model.shape.edge_features,
        "inputs": len(_encoder_weight(model)),
        "outputs": model.shape.classes,
        "reads_features": encoder.features is not None,
        "length": LENGTH,
        "summariser": fitted.summariser and fitted.summariser.model_dump(),
        "channels": torch.stack([encoder.places, encoder.slopes.long(), encoder.starts.long()], 1).tolist(),
        "trees": blend.trees,
        "tree_weight": blend.tree_weight / blend.scale,
    }


def deep_weights(model: DeepGat) -> dict[str, Tensor]:
    weights = {"encoder.weight": _encoder_weight(model).T, "encoder.bias": model.encoder.bias}
    weights |= dict(model.head.named_parameters("head"))
    for layer in model.layers:
        assert isinstance(layer, DeepGatLayer)
        weights |= {f"layers.{layer.index}.{name}": each for name, each in _of_layer(layer).items()}
    return {f"deep.{name}": each for name, each in weights.items()}


def _encoder_weight(model: DeepGat) -> Tensor:
    parts = model.encoder.features, model.encoder.summaries, model.encoder.labels
    return torch.cat([part for part in parts if part is not None])


def _of_layer(layer: DeepGatLayer) -> dict[str, Tensor]:
    heads, _, width = layer.vectors.shape
    weights = {
        "conv.lin.weight": layer.value.weight,
        "conv.att_src": layer.vectors[None, :, 0],
        "conv.att_dst": layer.vectors[None, :, 1],
        "degree.weight": layer.degree,
        "edge_value": layer.edge_value.map.weight if layer.edge_value else torch.empty(heads, width, 0),
        **layer.norm.state_dict(prefix="norm."),
    }
    if layer.root:
        weights["conv.res.weight"] = layer.root.weight
    if isinstance(layer.norm, BatchNorm):
        weights["norm.num_batches_tracked"] = torch.tensor(0)
    if layer.edge_vector is not None:  # PyG projects an edge's row to each head's width, and then scores it
        weights["conv.lin_edge.weight"] = layer.edge_vector.repeat_interleave(width, 0)
        weights["conv.att_edge"] = torch.full((1, heads, width), 1 / width)
    return weights
