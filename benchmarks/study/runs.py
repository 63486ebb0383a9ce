"""One run of one variant under one condition."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.study.variants import VARIANTS
from csa_dist.config import load_config
from csa_dist.graph import Graph, Part, ensure_prepared, open_graph, synthetic_graph
from csa_dist.graph.adjacency import edge_list
from csa_dist.inference.exact import Inference
from csa_dist.training.loop import Trainer


@dataclass(frozen=True)
class Condition:
    data: str
    model: str = "gat"
    added_edges: float = 0.0
    runs: int = 10

    def __str__(self) -> str:
        return f"{self.data}{f' +{self.added_edges:.0%} edges' if self.added_edges else ''}, {self.model}"


def run(condition: Condition, name: str, index: int, root: Path, part: Part) -> dict[str, float | None]:
    """Run `index` has that seed and that split, or that generated graph. Only `part` is ever scored."""
    variant, graph = VARIANTS[name], _graph(condition.data, index if condition.data == "planted" else 0, root)
    split = index % len(graph.splits)
    keys = {
        "model.name": condition.model,
        "data": {"split": split, "added_edges": condition.added_edges},
        "csa": {"scheme": variant.scheme, "weight": variant.weight, "layers": list(variant.layers)},
        "train.seed": index,
    }
    trainer = Trainer(load_config("small-gat", keys), graph)
    if variant.change:
        variant.change(trainer)
    for _ in trainer.run():
        pass
    result = trainer.finish(parts=(part,))
    return {
        "score": result.valid if part == Part.VALID else result.test,
        "on_true_edges": _attention_on_true_edges(trainer, graph, part) if condition.added_edges else None,
        "overlap": len(graph.nodes_in(part, split))
        / len(graph.nodes_in(Part.TRAIN, split))
        * (len(graph.splits) > 1),
    }


@torch.no_grad()
def _attention_on_true_edges(trainer: Trainer, clean: Graph, part: Part) -> float:
    """The share of layer 1's attention to other nodes that goes along edges of the clean graph."""
    model, nodes = trainer.network.model, trainer.data.nodes_in(part)
    sources, targets = edge_list(clean.offsets, clean.neighbours)
    true_edges = targets.astype(np.int64) * clean.num_nodes + sources
    on_true = on_any = 0.0
    for inputs in Inference(model, trainer.data, nodes, trainer.group, depth=1).last_inputs(nodes):
        layer, block = model.layers[0], inputs.block
        weights = layer.normalise(block, layer.score(inputs)).sum(1) * (
            block.edge_ids < block.graph.num_edges
        )
        pairs = block.spread(block.nodes).long() * clean.num_nodes + block.slot_nodes
        on_true += float(weights[np.isin(pairs, true_edges)].sum())
        on_any += float(weights.sum())
    return on_true / on_any


@lru_cache(maxsize=1)
def _graph(name: str, seed: int, root: Path) -> Graph:
    if name == "planted":  # every true edge joins one class, so a good attention has all to gain
        return synthetic_graph(
            1500,
            mean_degree=4,
            homophily=1,
            degree_skew=0.3,
            signal=2.0,
            seed=seed,
            train_share=0.4,
            valid_share=0.5,
        )
    return open_graph(ensure_prepared(name, root))
