"""Full-batch training as PyG's users write it. It imports nothing of csa-dist."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.utils import add_self_loops

from benchmarks.peers.pyg_model import PygModel


def arrays_of(graph: Any) -> tuple[np.ndarray, ...]:
    """A csa-dist graph's features, edges and labels, and the masks of its first split's first two parts."""
    edges = np.stack([graph.neighbours, np.repeat(np.arange(graph.num_nodes), np.diff(graph.offsets))])
    masks = (graph.splits[0] == part for part in (1, 2))
    return np.array(graph.features), edges, graph.labels.astype(np.int64), *masks


def epochs(config: Mapping[str, Any], arrays: tuple[np.ndarray, ...]) -> Iterator[float]:
    """Yields the validation accuracy after each step."""
    x, edges, labels, trained, validated = map(torch.tensor, arrays)
    model, train = PygModel(config["model"], x.shape[1], int(labels.max()) + 1), config["train"]
    optimizer = torch.optim.Adam(
        model.parameters(), train["learning_rate"], weight_decay=train["weight_decay"]
    )
    blocks = [(add_self_loops(edges, num_nodes=len(x))[0], None)] * len(model.layers)
    for _ in range(train["epochs"]):
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(x, blocks)[trained], labels[trained]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            accuracy = (model(x, blocks).argmax(1) == labels)[validated].float().mean().item()
        yield accuracy
