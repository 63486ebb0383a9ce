"""When Scheme III's history is read and written.

A seed's stored scores are read, then replaced by those of all its in-edges; writing only the sampled edges
would leave most of a large graph cold for many epochs. That is possible within the step where the block has
every neighbour, and for the first layer, whose inputs are features. Other layers' inputs are known only
around the sampled edges, so their history is written after each epoch, by exact inference.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from csa_dist.config import Config
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.devices.pinned import pinned_empty
from csa_dist.graph import Part
from csa_dist.history import HistoryStore
from csa_dist.history.store import NEVER
from csa_dist.inference.exact import Inference
from csa_dist.models import AttentionLayer, AttentionModel, Inputs
from csa_dist.ops import Draws
from csa_dist.sampling import Sampler, owned_shards, shard_nodes


class History:
    def __init__(self, config: Config, model: AttentionModel, data: GraphData, group: Group) -> None:
        self.model, self.data, self.group = model, data, group
        self.sampled = config.sampling.fanout is not None
        self.sampler = Sampler(data.topology, model.self_loops, data.placement.fixed_shapes)
        self.train_nodes = data.nodes_in(Part.TRAIN)
        self.shards = {
            shard: shard_nodes(self.train_nodes, shard) for shard in owned_shards(group.rank, group.size)
        }
        allocate = partial(pinned_empty, device=data.device) if "history" in data.placement.on_host else None
        self.stores = {
            index: HistoryStore(
                data.graph.offsets,
                self.shards,
                model.layers[index].heads,
                model.self_loops,
                data.device,
                allocate,
            )
            for index in sorted(config.csa.weights)
            if config.csa.scheme == "history"
        }
        self.deep_layers = [index for index in self.stores if self.sampled and index > 0]

    def recall(self, layer: AttentionLayer, inputs: Inputs, seeds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The slots' stored scores, whether each was ever written, and the seeds' stamps."""
        scores, written_at = self.stores[layer.index].read(inputs.block, seeds)
        return scores, inputs.block.spread(written_at != NEVER), written_at

    @torch.no_grad()
    def remember(
        self,
        layer: AttentionLayer,
        inputs: Inputs,
        scores: Tensor,
        seeds: Tensor,
        draws: Draws,
        step: Tensor,
        capacity: int | None,
    ) -> None:
        """Write the seeds' history for this step, if it can be done within the step."""
        if layer.index in self.deep_layers:
            return
        if self.sampled:
            block = self.sampler.in_edges(inputs.block.nodes, capacity=capacity)
            if not self.model.reads_in_place(training=True):
                block = self.sampler.with_own_rows(block)
            x = self.model.embed(self.data.features, block.source_nodes, draws)
            inputs = Inputs.of(block, layer.encode(x, project_first=False))
            scores = layer.score(inputs)
        self.stores[layer.index].write(inputs.block, seeds, scores, step, layer.shift_invariant)

    @torch.no_grad()
    def refresh_deep_layers(self, step: int, visible_labels: Tensor) -> None:
        stamp = torch.tensor([step], device=self.data.device)
        own_nodes = np.sort(np.concatenate(list(self.shards.values())))
        for index in self.deep_layers:
            layer, store = self.model.layers[index], self.stores[index]
            inference = Inference(self.model, self.data, self.train_nodes, self.group, depth=index + 1)
            inference.visible_labels = visible_labels
            for inputs in inference.last_inputs(own_nodes):
                store.write(
                    inputs.block, inputs.block.nodes, layer.score(inputs), stamp, layer.shift_invariant
                )

    def shard(self, shard: int) -> dict[str, Tensor]:
        """Views of all that one shard holds, to save or to load into."""
        return {
            f"layer{index + 1}.{name}": view
            for index, store in self.stores.items()
            for name, view in store.shard(shard).items()
        }
