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
from csa_dist.devices.precision import computing_in
from csa_dist.graph import Part
from csa_dist.inference.exact import Inference
from csa_dist.inference.fitted import Fitted, chunks_of
from csa_dist.inference.outputs import Tables
from csa_dist.models import AttentionModel, Pass, option
from csa_dist.ops import Draws
from csa_dist.sampling import Sampler, fanouts_by_hop
from csa_dist.training import plan
from csa_dist.training.best import Validation
from csa_dist.training.calibrating import calibrated, trees_for

SAMPLED_BATCH = 512
STEP_OF_EVALUATION = 2**40
"""Evaluation always samples as this step would, so that epochs are compared on the same neighbours."""


class Evaluator:
    def __init__(self, config: Config, model: AttentionModel, data: GraphData, group: Group) -> None:
        """`data` is what training sees."""
        self.config, self.model, self.data, self.group = config, model, data, group
        self.task, self.valid_nodes = model.shape.task, data.nodes_in(Part.VALID)
        self.fitted = Fitted(self.task, model.shape.summariser)
        self.enabled = config.eval.enabled and len(self.valid_nodes) > 0
        self.metric = plan.metric_for(config, data.graph)
        self.higher_is_better = self.task.metrics[self.metric].higher_is_better
        edges = data.whole.seen_by(Part.VALID).num_edges
        self.exact = config.eval.fanout is None or edges <= config.eval.exact_up_to_edges

    def validate(self) -> Validation:
        """What the best epoch is chosen by; from sampled neighbours on a large graph."""
        outputs, targets = self._validation_outputs(), self.data.graph.labels[self.valid_nodes]
        estimates = Fitted(self.task).for_scores(outputs, self.data, self.valid_nodes, self.metric)
        score = self.task.score(self.metric, estimates, targets)
        assert score is not None
        losses = (
            self.task.loss(outputs[rows], self.data.place(targets[rows]), None) for rows in chunks_of(outputs)
        )
        return Validation(score, float(sum(losses)) / len(targets))

    def calibrate(self, outputs: Tensor | None = None) -> None:
        """Fit `fitted` to the present weights, from these outputs of the validation nodes or else its own."""
        outputs = self._validation_outputs() if outputs is None else outputs
        found = calibrated(self.fitted, self._trees, outputs, self.data.seen_by(Part.VALID), self.metric)
        self.fitted = self.group.first(found) or found

    def final_scores(self, parts: tuple[Part, ...]) -> dict[str, Any]:
        """A Result's fields about scores, which are exact, for those of `parts` that have nodes."""
        found: dict[str, Any] = {"scores": {}, "per_class": {}, "details": {}, "valid": None, "test": None}
        for part, nodes, outputs in self._exact_outputs(parts):
            if part == Part.VALID and not self.exact:
                self.calibrate(outputs)
            name, task = part.name.lower(), self.fitted.task
            outcome = (
                self.fitted.for_scores(outputs, self.data.seen_by(part), nodes, self.metric),
                self.data.graph.labels[nodes],
            )
            found["scores"][name] = task.scores(self.metric, *outcome)
            found["per_class"][name], found["details"][name] = task.by_name(*outcome), task.details(*outcome)
            found[name] = found["scores"][name][self.metric]
        blend = self.fitted.blend
        found["tree_share"] = blend.tree_weight / (blend.tree_weight + blend.scale)
        return found | {
            "metric": self.metric,
            "higher_is_better": self.higher_is_better,
            "rule": self.fitted.task.rule(),
        }

    @torch.no_grad()
    def sampled_passes(self, data: GraphData, nodes: np.ndarray) -> Iterator[Pass]:
        """The model's results for this worker's share of `nodes`, in batches, on sampled neighbours."""
        layers, sampler = self.config.model.layers, Sampler(data.topology, self.model.self_loops)
        draws = Draws.at(self.config.train.seed, STEP_OF_EVALUATION, layers, data.device)
        fanouts = fanouts_by_hop(self.config.eval.fanout or self.config.sampling.fanout, layers)
        own_nodes = data.place(nodes[self.group.share(len(nodes))])
        for seeds in own_nodes.split(SAMPLED_BATCH) if len(own_nodes) else ():
            blocks = sampler.blocks(seeds, fanouts, draws, data.is_read_in_place(self.model, training=False))
            with computing_in("fp32", data.device):
                found = self.model(data.node_rows(blocks[0].source_nodes, data.training_targets), blocks)
            yield found

    @cached_property
    def _trees(self) -> Any:
        return trees_for(self.fitted, self.data) if option(self.config.model, "trees") else None

    @cached_property
    def _exact_validation(self) -> Inference:
        return Inference(self.model, self.data.seen_by(Part.VALID), self.valid_nodes, self.group)

    def _validation_outputs(self) -> Tensor:
        if self.exact:
            return self._exact_validation.outputs()
        count = len(self.valid_nodes)
        tables, row = Tables(count, {"": (self.task.width,)}, self.group), self.group.share(count).start
        for some, _ in self.sampled_passes(self.data.seen_by(Part.VALID), self.valid_nodes):
            tables[""][row : row + len(some)] = some
            row += len(some)
        tables.exchange(self.group.shares(count))
        return tables[""]

    def _exact_outputs(self, parts: tuple[Part, ...]) -> Iterator[tuple[Part, np.ndarray, Tensor]]:
        """Parts that see the same graph share one pass through all layers but the last."""
        roles = self.data.graph.splits[self.data.split]
        for together in [(part,) for part in parts] if self.data.whole.earlier else [parts]:
            if len(nodes := np.flatnonzero(np.isin(roles, together))):
                present = {part: own for part in together if len(own := self.data.nodes_in(part))}
                inference = Inference(self.model, self.data.seen_by(together[0]), nodes, self.group)
                yield from zip(
                    present, present.values(), inference.outputs_by_part(present.values()), strict=True
                )
