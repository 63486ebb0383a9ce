"""The numbers behind a prediction, for any few of the targets at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.devices.precision import computing_in
from csa_dist.errors import InputError
from csa_dist.inference.exact import Inference
from csa_dist.models import AttentionLayer, AttentionModel, Inputs


@dataclass(frozen=True)
class Attended:
    """All that some nodes attend to, node by node."""

    offsets: np.ndarray  # [nodes + 1]
    sources: np.ndarray  # [slots]: rows of the graph
    edge_ids: np.ndarray  # [slots]
    is_self: np.ndarray  # [slots]
    weights: np.ndarray  # [layers, slots]: the mean over heads


class Predictor:
    """Computes every layer's input once, with the other workers. The rest it does alone, on demand."""

    def __init__(
        self,
        model: AttentionModel,
        data: GraphData,
        targets: np.ndarray,
        group: Group,
        layers_read: set[int],
        shown_targets: Tensor | None = None,
    ) -> None:
        """Only the inputs of the last layer and of `layers_read` are kept."""
        self.model, self.data = model, data
        self.inference = Inference(model, data, np.unique(targets), group)
        if shown_targets is not None:
            self.inference.shown_targets = shown_targets
        kept = {*layers_read, len(model.layers) - 1}
        with torch.no_grad():
            self._rows = {index: rows for index, rows in enumerate(self.inference.rows()) if index in kept}

    def outputs(self, nodes: np.ndarray) -> Tensor:
        model, last = self.model, self.model.layers[-1]
        return self._over(last, nodes, lambda inputs: model.readout(model.advance(last, inputs)))

    def embeddings(self, nodes: np.ndarray) -> np.ndarray:
        layer = embedding_layer(self.model)
        return self._over(layer, nodes, partial(self.model.advance, layer)).float().cpu().numpy()

    def attention(self, nodes: np.ndarray, layers: list[int]) -> Attended:
        def mean_weights(layer: AttentionLayer) -> Tensor:
            return self._over(layer, nodes, lambda x: layer.attention(x).mean(1))

        weights = torch.stack([mean_weights(self.model.layers[index]) for index in layers]).float()
        block = self.inference.sampler.in_edges(self.data.place(nodes))
        arrays = (
            block.offsets,
            block.sources,
            block.edge_ids,
            block.edge_ids >= block.graph.num_edges,
            weights,
        )
        return Attended(*(array.cpu().numpy() for array in arrays))

    @torch.no_grad()
    def _over(self, layer: AttentionLayer, nodes: np.ndarray, compute: Callable[[Inputs], Tensor]) -> Tensor:
        chunks = self.inference.inputs(layer, self._rows[layer.index], nodes)
        with computing_in("fp32", self.data.device):
            return torch.cat([compute(inputs) for inputs in chunks])


def embedding_layer(model: AttentionModel) -> AttentionLayer:
    """The last layer whose output is not yet the task's."""
    if type(model).readout is not AttentionModel.readout:
        return model.layers[-1]
    if len(model.layers) == 1:
        raise InputError("This run's model has one layer, and so no hidden one to take embeddings from.")
    return model.layers[-2]
