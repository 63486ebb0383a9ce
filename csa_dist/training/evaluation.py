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
from csa_dist.models import AttentionModel, NodeRows, Pass
from csa_dist.ops import Draws
from csa_dist.sampling import Sampler, fanouts_by_hop
from csa_dist.training import plan

SAMPLED_BATCH = 512
STEP_OF_EVALUATION = 2**40
"""Evaluation always samples as this step would, so that epochs are compared on the same neighbours."""


class Evaluator:
    def __init__(self, config: Config, model: AttentionModel, data: GraphData, group: Group) -> None:
        self.config, self.model, self.data, self.group = config, model, data, group
        self.task, self.valid_nodes = model.shape.task, data.nodes_in(Part.VALID)
        self.enabled = config.eval.enabled and len(self.valid_nodes) > 0
        self.metric = plan.metric_for(config, data.graph)
        self.higher_is_better = self.task.metrics[self.metric].higher_is_better
        self.exact = config.eval.fanout is None or data.graph.num_edges <= config.eval.exact_up_to_edges
        self.sampler = Sampler(data.topology, model.self_loops)

    def validate(self) -> float:
        """The score by which the best epoch is chosen; from sampled neighbours on a large graph."""
        outputs = self._exact_validation.outputs() if self.exact else self._sampled_outputs(self.valid_nodes)
        targets = self.data.graph.labels[self.valid_nodes]
        score = self.task.score(self.metric, self.task.estimates(outputs), targets)
        assert score is not None
        return score

    def final_scores(self, parts: tuple[Part, ...]) -> dict[str, Any]:
        """A Result's fields about scores, which are exact, for those of `parts` that have nodes."""
        graph, roles = self.data.graph, self.data.graph.splits[self.data.split]
        scores, per_class = {}, {}
        if len(nodes := np.flatnonzero(np.isin(roles, parts))):
            estimates = self.task.estimates(Inference(self.model, self.data, nodes, self.group).outputs())
        for part in parts:
            if (rows := roles[nodes] == part).any():
                outcome = estimates[rows], graph.labels[nodes[rows]]
                scores[part.name.lower()] = self.task.scores(self.metric, *outcome)
                per_class[part.name.lower()] = self.task.by_name(*outcome)
        chosen = {name: scores.get(name, {}).get(self.metric) for name in ("valid", "test")}
        about = {"metric": self.metric, "higher_is_better": self.higher_is_better}
        return about | chosen | {"scores": scores, "per_class": per_class}

    @torch.no_grad()
    def sampled_passes(self, nodes: np.ndarray) -> Iterator[Pass]:
        """The model's results for this worker's share of `nodes`, in batches, on sampled neighbours."""
        layers, data = self.config.model.layers, self.data
        draws = Draws.at(self.config.train.seed, STEP_OF_EVALUATION, layers, data.device)
        fanouts = fanouts_by_hop(self.config.eval.fanout or self.config.sampling.fanout, layers)
        own_nodes = data.place(nodes[self.group.share(len(nodes))])
        for seeds in own_nodes.split(SAMPLED_BATCH) if len(own_nodes) else ():
            blocks = self.sampler.blocks(seeds, fanouts, draws, self.model.reads_in_place(training=False))
            yield self.model(NodeRows(data.features, blocks[0].source_nodes, data.training_targets), blocks)

    @cached_property
    def _exact_validation(self) -> Inference:
        return Inference(self.model, self.data, self.valid_nodes, self.group)

    def _sampled_outputs(self, nodes: np.ndarray) -> Tensor:
        outputs = torch.zeros(len(nodes), self.task.width, device=self.data.device)
        row = self.group.share(len(nodes)).start
        for some, _ in self.sampled_passes(nodes):
            outputs[row : row + len(some)] = some
            row += len(some)
        return self.group.sum_(outputs)
