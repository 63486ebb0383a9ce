"""Each model again from PyG's layers on the whole graph. They compute with our own parameters."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch_geometric.nn import FAConv, GATConv, GATv2Conv, TransformerConv

from csa_dist.exporting.stock_deepgat import summaries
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


def deepgat(model, x, edges, labels, edge_rows=None):
    """Dense: [head, target, source]. A batch norm has its running statistics."""
    encoder, config, (sources, targets), nodes = model.encoder, model.config, edges.long(), len(x)
    h = encoder.bias + (0 if encoder.features is None else 3 * F.normalize(x, dim=1) @ encoder.features)
    if summariser := model.shape.summariser:
        ranks = summaries(summariser.model_dump(), x, edges.long())
        by_column = [
            torch.stack([(config.bins * column - start).clamp(0, 1) for start in range(config.bins)], 1)
            if place in summariser.graded
            else column[:, None]
            for place, column in enumerate(ranks.T)
        ]
        h = h + (torch.cat(by_column, 1) - 0.5) @ encoder.summaries
    if config.label_share:
        h = h + F.one_hot(labels.long() + 1, model.shape.classes + 1)[:, 1:].float() @ encoder.labels
    h, present = h.relu(), torch.zeros(nodes, nodes).index_put((targets, sources), torch.tensor(1.0))
    for layer in model.layers:
        values = h @ layer.value.map.weight.mT
        theirs, ours = (values @ layer.vectors.mT).unbind(2)
        scores, messages = ours[:, :, None] + theirs[:, None], values[:, None]
        if edge_rows is not None:
            columns = torch.zeros(nodes, nodes, edge_rows.shape[1]).index_put((targets, sources), edge_rows)
            scores = scores + (columns @ layer.edge_vector.T).permute(2, 0, 1)
            messages = messages + torch.einsum("tsk,hwk->htsw", columns, layer.edge_value.map.weight)
        attention = F.leaky_relu(scores, 0.2).masked_fill(present == 0, -1e30).softmax(2) * present
        m = (attention[..., None] * messages).sum(2).transpose(0, 1).flatten(1)
        m = m + (layer.root(h) if layer.root else 0) + present.sum(1, keepdim=True).log1p() * layer.degree.T
        norm = layer.norm
        if config.norm == "batch":
            m = F.batch_norm(m, norm.running_mean, norm.running_var)
        elif config.norm == "layer":
            m = F.layer_norm(m, m.shape[1:])
        h = (m * norm.weight + norm.bias).relu() + h * config.residuals
    return F.linear(h, model.head.weight, model.head.bias)


ORACLES = {"deepgat": deepgat, "gat": gat, "gatv2": gatv2, "unimp": unimp, "fagcn": fagcn, "wrgat": wrgat}
