"""The peer in tune.py: `small-gat` written with PyG, in a Tune function, with Tune's default settings."""

import json
import sys
import time

import numpy as np
import torch
import torch.nn.functional as F
from ray import tune
from torch_geometric.nn import GATConv

from csa_dist.graph import Part, open_graph
from csa_dist.service.runtime import connect


class Gat(torch.nn.Module):
    def __init__(self, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last, self.dropout = GATConv(features, 8, heads=8), GATConv(64, classes), dropout

    def forward(self, x: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        x = F.elu(self.first(F.dropout(x, 0.5, self.training), edges))
        return self.last(F.dropout(x, self.dropout, self.training), edges)


def train(config: dict, arrays: tuple, epochs: int) -> None:
    x, edges, labels, roles = map(torch.tensor, arrays)
    trained, validated = roles == Part.TRAIN, roles == Part.VALID
    model = Gat(x.shape[1], int(labels.max()) + 1, config["model.dropout"])
    optimizer = torch.optim.Adam(model.parameters(), config["train.learning_rate"], weight_decay=5e-4)
    best = 0.0
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(x, edges)[trained], labels[trained]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            best = max(best, (model(x, edges).argmax(1) == labels)[validated].float().mean().item())
        tune.report({"valid": best})


def main(location: str, grid: str, epochs: str, storage: str) -> None:
    graph = open_graph(location)
    edges = np.stack([graph.neighbours, np.repeat(np.arange(graph.num_nodes), np.diff(graph.offsets))])
    arrays = (np.array(graph.features), edges, graph.labels.astype(np.int64), np.array(graph.splits[0]))
    with connect(None):  # a plain ray.init would contact the network
        results = tune.Tuner(
            tune.with_parameters(train, arrays=arrays, epochs=int(epochs)),
            param_space={key: tune.grid_search(values) for key, values in json.loads(grid).items()},
            run_config=tune.RunConfig(storage_path=storage),
        ).fit()
        ended = time.time()
    assert not results.errors, results.errors
    print(json.dumps([ended, results.get_best_result("valid", "max").metrics["valid"]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
