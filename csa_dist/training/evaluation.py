"""Validation during training, and the exact scores at its end."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from csa_dist.config import Config
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.graph import Part
from csa_dist.inference.exact import Inference
from csa_dist.models import AttentionModel, Inputs
from csa_dist.ops import Draws
from csa_dist.sampling import Sampler, fanouts_by_hop
from csa_dist.training import metrics

SAMPLED_BATCH = 512
STEP_OF_EVALUATION = 2**40
"""Evaluation always samples as this step would, so that epochs are compared on the same neighbours."""


class Evaluator:
    def __init__(self, config: Config, model: AttentionModel, data: GraphData, group: Group) -> None:
        self.config, self.model, self.data, self.group = config, model, data, group
        self.valid_nodes = data.nodes_in(Part.VALID)
        self.enabled = config.eval.enabled and len(self.valid_nodes) > 0
        self.metric = metrics.choose_metric(
            config.eval.metric, data.graph.labels[self.valid_nodes], data.graph.info
        )
        self.exact = config.eval.fanout is None or data.graph.num_edges <= config.eval.exact_up_to_edges
        self.sampler = Sampler(data.topology, model.self_loops)

    def validate(self) -> float:
        """The score by which the best epoch is chosen; from sampled neighbours on a large graph."""
        logits = self._exact_validation.logits() if self.exact else self._sampled_logits(self.valid_nodes)
        graph = self.data.graph
        chances = metrics.probabilities(logits, graph.info)
        score = metrics.score(self.metric, chances, graph.labels[self.valid_nodes], graph.info)
        assert score is not None
        return score

    def final_scores(self, parts: tuple[Part, ...]) -> dict[str, dict[str, Any]]:
        """Exact `scores` and `per_class` figures, by the name of each part that has nodes."""
        graph, roles = self.data.graph, self.data.graph.splits[self.data.split]
        nodes = np.flatnonzero(np.isin(roles, parts))
        found: dict[str, dict[str, Any]] = {"scores": {}, "per_class": {}}
        if not len(nodes):
            return found
        chances = metrics.probabilities(
            Inference(self.model, self.data, nodes, self.group).logits(), graph.info
        )
        for part in parts:
            if (rows := roles[nodes] == part).any():
                outcome = chances[rows], graph.labels[nodes[rows]], graph.info
                found["scores"][part.name.lower()] = metrics.all_scores(self.metric, *outcome)
                found["per_class"][part.name.lower()] = metrics.per_class(*outcome)
        return found

    @torch.no_grad()
    def sampled_passes(self, nodes: np.ndarray) -> Iterator[tuple[Tensor, list[Inputs]]]:
        """The model's results for this worker's share of `nodes`, in batches, on sampled neighbours."""
        layers = self.config.model.layers
        draws = Draws.at(self.config.train.seed, STEP_OF_EVALUATION, layers, self.data.device)
        fanouts = fanouts_by_hop(self.config.eval.fanout or self.config.sampling.fanout, layers)
        own_nodes = self.data.place(nodes[self.group.share(len(nodes))])
        for seeds in own_nodes.split(SAMPLED_BATCH) if len(own_nodes) else ():
            blocks = self.sampler.blocks(seeds, fanouts, draws, self.model.reads_in_place(training=False))
            with self.model.showing(self.data.training_labels):
                results = self.model(self.data.features, blocks)
            yield results

    @cached_property
    def _exact_validation(self) -> Inference:
        return Inference(self.model, self.data, self.valid_nodes, self.group)

    def _sampled_logits(self, nodes: np.ndarray) -> Tensor:
        logits = torch.zeros(len(nodes), self.model.shape.classes, device=self.data.device)
        row = self.group.share(len(nodes)).start
        for batch_logits, _ in self.sampled_passes(nodes):
            logits[row : row + len(batch_logits)] = batch_logits
            row += len(batch_logits)
        return self.group.sum_(logits)
