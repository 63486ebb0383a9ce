"""Everything that is learned: the model, and CSA's probes beside it."""

import torch
from torch import Tensor, nn

from csa_dist.config import Config
from csa_dist.csa import Supervision
from csa_dist.graph import Graph
from csa_dist.models import Shape, model_class


class Network(nn.Module):
    def __init__(self, config: Config, graph: Graph) -> None:
        super().__init__()
        shape = Shape(graph.features.shape[1], len(graph.info.classes))
        # The model draws first, so that runs with and without CSA start from the same weights.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.train.seed)
            self.model = model_class(config.model.name)(config.model, shape)
            self.supervision = Supervision(config.csa, self.model)

    def snapshot(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.state_dict().items()}
