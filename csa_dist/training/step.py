"""One data-parallel training step.

Each worker's loss is divided by the whole batch's size and gradients are summed, so the result does not
depend on how the seeds fall among the workers.
"""

import torch
from torch import Tensor

from csa_dist.config import Config
from csa_dist.csa.last import counterfactual_logits
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.devices.precision import computing_in
from csa_dist.graph import Part
from csa_dist.history.store import NEVER
from csa_dist.ops import Block, Draws, Fetched, gather
from csa_dist.sampling import Sampler, fanouts_by_hop
from csa_dist.training.batch import Batch
from csa_dist.training.gpu.capture import Captured
from csa_dist.training.network import Network
from csa_dist.training.objective import Objective
from csa_dist.training.optimizer import FlatAdam
from csa_dist.training.remembering import History

FIGURES = ("loss", "task_loss", "csa_loss", "causal_effect", "history_coverage", "history_age")
"""What a step reports, as means over its seeds. After the first two, also over the supervised layers."""


class Step:
    def __init__(self, config: Config, network: Network, data: GraphData, group: Group) -> None:
        self.model, self.supervision, self.data, self.group = network.model, network.supervision, data, group
        self.lambdas = config.csa.weights
        self.fanouts = fanouts_by_hop(config.sampling.fanout, config.model.layers)
        labor = config.sampling.method == "labor"
        self.sampler = Sampler(data.topology, self.model.self_loops, data.placement.fixed_shapes, labor)
        self.history = History(config, self.model, data, group)
        self.optimizer = FlatAdam(network.parameters(), config.train)
        self.labels = data.training_labels
        self.input_labels = torch.full_like(self.labels, -1)
        train_labels = self.labels[data.place(data.nodes_in(Part.TRAIN))]
        self.objective = Objective(
            train_labels, self.model.shape.classes, config.train.class_weights == "balanced"
        )
        self._full_blocks: list[Block] = []
        self._own_message = Captured(self.message) if data.placement.captured else self.message

    def __call__(self, batch: Batch) -> Tensor:
        """Update the weights, and return the FIGURES."""
        gradient, figures = self.gradient(batch)
        self.optimizer.step(gradient)
        return figures

    def show_labels_of(self, resting_nodes: Tensor) -> None:
        """Give a model that takes labels those of the nodes that are no worker's seeds in this epoch."""
        if self.model.takes_labels:
            self.input_labels.fill_(-1)[resting_nodes] = self.labels[resting_nodes]

    def gradient(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The whole batch's flat gradient and FIGURES, which travel in one all-reduce."""
        message = self.group.sum_(self._own_message(batch))
        return message[: -len(FIGURES)], message[-len(FIGURES) :].clone()

    def message(self, batch: Batch) -> Tensor:
        """This worker's term of that sum."""
        if not len(batch.seeds):
            return self.optimizer.weights.new_zeros(len(self.optimizer.weights) + len(FIGURES))
        with (
            computing_in(self.data.placement.precision, self.data.device),
            self.model.showing(self.input_labels),
        ):
            loss, figures = self._loss(batch)
            gradients = torch.autograd.grad(loss, self.optimizer.parameters, materialize_grads=True)
        return torch.cat([*(gradient.flatten() for gradient in gradients), figures])

    def fetch(self, batch: Batch) -> Tensor:
        """The feature rows that a step will read. Draws are repeatable, so this can run ahead of it."""
        return gather(self.data.features, self._blocks(batch.seeds.clamp(min=0), batch.draws)[0].source_nodes)

    def _loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes = batch.seeds.clamp(min=0)
        labels = self.labels[nodes].transpose(0, -1).masked_fill(batch.seeds < 0, -1).transpose(0, -1)
        features = self.data.features if batch.features is None else Fetched(batch.features)
        logits, given = self.model(features, self._blocks(nodes, batch.draws), batch.draws)
        loss = task_loss = self.objective(logits, labels)
        csa_figures = task_loss.new_zeros(4)
        for index, weight in self.lambdas.items():
            layer, inputs = self.model.layers[index], given[index].head(len(nodes))
            scores, past = layer.score(inputs), None
            if index in self.history.stores:
                stored, written, written_at = self.history.recall(layer, inputs, batch.seeds)
                self.history.remember(
                    layer, inputs, scores, batch.seeds, batch.draws, batch.step, batch.capacity
                )
                past, warm = (stored, written), written_at != NEVER
                csa_figures[2:] += torch.stack([warm, warm * (batch.step - written_at)]).sum(1)
            if self.supervision.config.last:
                arguments = self.supervision, self.model, given, index, batch.draws, past
                effect = logits - counterfactual_logits(*arguments)
            else:
                effect = self.supervision.effect(layer, inputs, scores, batch.draws, past)
            csa_loss = self.objective(effect, labels)
            loss = loss + weight * csa_loss
            with torch.no_grad():
                csa_figures[:2] += torch.stack([csa_loss, self.objective.margin(effect, labels).sum()])
        figures = torch.cat(
            [torch.stack([loss, task_loss]).detach(), csa_figures / max(1, len(self.lambdas))]
        )
        return loss / batch.size[0], figures / batch.size

    def _blocks(self, nodes: Tensor, draws: Draws) -> list[Block]:
        in_place = self.model.reads_in_place(training=True) and "features" not in self.data.placement.on_host
        if any(self.fanouts):
            return self.sampler.blocks(nodes, self.fanouts, draws, in_place)
        if not self._full_blocks or not torch.equal(nodes, self._full_blocks[-1].nodes):
            self._full_blocks = self.sampler.blocks(nodes, self.fanouts, None, in_place)
        return self._full_blocks
