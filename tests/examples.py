"""Small graphs and configurations that many tests share."""

from dataclasses import replace

import numpy as np
import torch

from csa_dist.config import Config, load_config
from csa_dist.devices.graph_data import GraphData
from csa_dist.graph import Part, build_graph
from csa_dist.ops import Topology
from csa_dist.training.derived_graph import derived_graph

CPU = torch.device("cpu")


def awkward_graph(nodes=157, features=13, classes=3, seed=0, directed=False):
    """Node 0 is a hub, the last five are isolated, and no size is a multiple of a vector's."""
    rng = np.random.default_rng(seed)
    linked = nodes - 5
    spokes = np.stack([np.arange(1, linked), np.zeros(linked - 1, int)], 1)
    edges = np.concatenate([rng.integers(linked, size=(2 * nodes, 2)), spokes])
    labels = rng.integers(classes, size=nodes)
    x = (rng.normal(size=(nodes, features)) + rng.normal(size=(classes, features))[labels]).astype(np.float32)
    roles = rng.choice([Part.TRAIN, Part.VALID, Part.TEST], size=nodes, p=[0.6, 0.2, 0.2]).astype(np.uint8)
    roles[[0, -1]] = Part.TRAIN
    return build_graph(edges.T, x, labels, roles[None], directed=directed)


def data_of(graph, model):
    """The graph as that model reads it."""
    return GraphData(derived_graph(Config(model=model.config), graph), 0, model, CPU)


def topology_of(graph):
    return Topology(torch.from_numpy(graph.offsets), torch.from_numpy(graph.neighbours))


def with_edge_columns(graph, columns=3):
    rows = np.random.default_rng(0).normal(size=(graph.num_edges, columns)).astype(np.float16)
    return replace(
        graph, edge_features=rows, info=graph.info.model_copy(update={"num_edge_features": columns})
    )


def first_seeds(trainer):
    return next(trainer.feed.epoch_from(0))


def forward(model, data, blocks, draws=None):
    return model(data.node_rows(blocks[0].source_nodes, data.training_targets), blocks, draws)


def edge_index(graph):
    destinations = np.repeat(np.arange(graph.num_nodes), np.diff(graph.offsets))
    return torch.from_numpy(np.stack([graph.neighbours, destinations]))


def tiny_config(*overrides):
    """Three sampled layers with every kind of dropout, in batches that divide nothing."""
    recipe = {
        "model": {"layers": 3, "heads": 3, "width": 5, "output_heads": 2, "dropout": 0.3},
        "sampling": {"fanout": [4, 3, 2]},
        "train": {"epochs": 3, "batch_size": 37, "learning_rate": 0.003},
    }
    return load_config(recipe, overrides)


EVERY_MODEL = {
    "deepgat": ("model.name=deepgat", "model.label_share=0.4", "model.residuals=true", "model.bins=3"),
    "gat": (),
    "gatv2": ("model.name=gatv2",),
    "unimp": ("model.name=unimp", "model.label_share=0.4"),
    "fagcn": ("model.name=fagcn", "model.attention_dropout=0.2"),
    "wrgat": ("model.name=wrgat", "model.relations=3"),
}
"""The overrides that turn `tiny_config` into each model."""
