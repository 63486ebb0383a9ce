"""Everything that is learned: the model, and CSA's probes beside it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from csa_dist.config import Config
from csa_dist.csa import supervision_of
from csa_dist.graph import Graph, Part
from csa_dist.graph.derived.summaries import Summariser
from csa_dist.models import Shape, build_model, option
from csa_dist.training import plan


class Network(nn.Module):
    """It is in evaluation mode except for a step's own forward pass. So torch's modules in a user's model
    neither add noise to a causal effect nor learn from validation.
    """

    def __init__(self, config: Config, graph: Graph) -> None:
        super().__init__()
        self.task = plan.task_for(config, graph)
        seen, training = graph.seen_by(Part.TRAIN), graph.nodes_in(Part.TRAIN, config.data.split)
        summariser = Summariser.fit(seen, training) if option(config.model, "summaries") else None
        shape = Shape(graph.table.shape[1], self.task, graph.info.num_edge_features, summariser)
        # The model draws first, so that runs with and without CSA start from the same weights.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.train.seed)
            self.model = build_model(config.model, shape)
            self.supervision = supervision_of(self.model, config.csa)
        self.eval()

    @contextmanager
    def in_training(self) -> Iterator[None]:
        self.model.train()
        try:
            yield
        finally:
            self.model.eval()

    def snapshot(self) -> dict[str, Tensor]:
        """A copy of the parameters and the buffers."""
        return {name: tensor.clone() for name, tensor in self.state_dict().items()}
