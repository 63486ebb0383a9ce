"""Each model again from PyG's layers on the whole graph. They compute with our own parameters."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch_geometric.nn import FAConv, GATConv, GATv2Conv, TransformerConv

from tests.graph.derived.naive_multigraph import naive_relations


def _shape(layer):
    return {"in_channels": layer.in_width, "out_channels": layer.width, "heads": layer.heads}


def _gat_stack(model, x, edges, convolve):
    for layer in model.layers:
        out = convolve(layer, x, edges)
        x = out + layer.skip(x) if layer.skip else out
        x = x if layer.is_last else F.elu(x)
    return x


def gat(model, x, edges, labels):
    def convolve(layer, x, edges):
        weights = {
            "lin.weight": layer.value.weight,
            "att_src": layer.source_vector[None],
            "att_dst": layer.destination_vector[None],
            "bias": layer.bias,
        }
        return functional_call(
            GATConv(**_shape(layer), concat=not layer.is_last), weights, (x, edges), strict=True
        )

    return _gat_stack(model, x, edges, convolve)


def gatv2(model, x, edges, labels):
    def convolve(layer, x, edges):
        weights = {"att": layer.vector[None], "bias": layer.bias}
        weights |= dict(layer.value.named_parameters("lin_l")) | dict(layer.query.named_parameters("lin_r"))
        conv = GATv2Conv(**_shape(layer), concat=not layer.is_last)
        return functional_call(conv, weights, (x, edges), strict=True)

    return _gat_stack(model, x, edges, convolve)


def unimp(model, x, edges, labels):
    shown = F.one_hot(labels.long() + 1, model.shape.classes + 1)[:, 1:].float()
    x = model.norm(x + shown @ model.label_embedding)
    for layer in model.layers:
        conv = TransformerConv(
            **_shape(layer), concat=not layer.is_last, beta=layer.is_last, root_weight=model.config.skip
        )
        parts = {
            "query": layer.query,
            "key": layer.key,
            "value": layer.value,
            "skip": layer.skip,
            "beta": layer.gate,
        }
        weights = {
            key: value
            for name, part in parts.items()
            if part
            for key, value in part.named_parameters(f"lin_{name}")
        }
        x = functional_call(conv, weights, (x, edges))  # PyG's key bias stays random: softmax cancels it
        x = x if layer.is_last else F.relu(layer.norm(x))
    return x


def fagcn(model, x, edges, labels):
    h = h0 = torch.relu(F.linear(x, model.input.weight, model.input.bias))
    for layer in model.layers:
        weights = {"att_l.weight": layer.source_vector, "att_r.weight": layer.destination_vector}
        conv = FAConv(layer.width, eps=model.config.residual, add_self_loops=False)
        h = functional_call(conv, weights, (h, h0, edges), strict=True)
    return F.linear(h, model.classifier.weight, model.classifier.bias)


@cache
def _relations(edges, nodes, count):
    return [
        *map(torch.from_numpy, naive_relations(np.frombuffer(edges, np.int64).reshape(2, -1), nodes, count))
    ]


def wrgat(model, x, edges, labels):
    """PyG has no such layer, so this one is dense: [relation, target, source]."""
    present, weights = _relations(edges.long().numpy().tobytes(), len(x), model.config.relations)
    for layer in model.layers:
        values = x @ layer.weight.mT
        theirs, ours = (values @ layer.vectors.mT).unbind(2)
        scores = F.leaky_relu(ours[:, :, None] + theirs[:, None], 0.2)
        attention = scores.masked_fill(~present, -1e30).softmax(2)
        means = (weights.float() * attention) @ values / present.sum(2, keepdim=True).clamp(min=1)
        x = means.sum(0) + F.linear(x, layer.root, layer.bias)
        x = x if layer is model.layers[-1] else F.relu(x)
    return x


ORACLES = {"gat": gat, "gatv2": gatv2, "unimp": unimp, "fagcn": fagcn, "wrgat": wrgat}
