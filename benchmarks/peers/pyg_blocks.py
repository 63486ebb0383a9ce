"""PyG's layers on the blocks that our sampler draws, each node once. Sampling is not counted."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers.pyg_model import PygModel
from benchmarks.timing import seconds
from csa_dist.devices.precision import computing_in
from csa_dist.sampling import Sampler
from csa_dist.training.loop import Trainer


class OnOurBlocks:
    def __init__(self, trainer: Trainer, steps: int, compiled: bool = False) -> None:
        self.data, self.precision, ours = (
            trainer.data,
            trainer.data.placement.precision,
            trainer.network.model,
        )
        self.sampler = Sampler(self.data.topology, ours.self_loops)
        self.model = PygModel(ours.config.model_dump(), ours.shape.features, ours.shape.classes)
        self.optimizer = torch.optim.Adam(self.model.to(self.data.device).parameters(), fused=True)
        self._prepared = (lambda module: torch.compile(module, dynamic=True)) if compiled else lambda m: m
        self._forward, batches = self._prepared(self.model), []
        for batch in islice(trainer.feed.epoch_from(trainer.state.step), steps):
            seeds = batch.padded[batch.padded >= 0]
            blocks = self.sampler.blocks(seeds, trainer.step.loader.fanouts, batch.draws, in_place=False)
            edges = [(torch.stack([each.sources.long(), each.destinations]), each.nodes) for each in blocks]
            batches.append((blocks[0].source_nodes, edges, self.data.training_targets[seeds].long()))
        self._batches = cycle(batches)

    def step(self) -> None:
        nodes, blocks, labels = next(self._batches)
        with computing_in(self.precision, self.data.device):
            logits = self._forward(self.data.features.index_select(0, nodes), blocks)
            F.cross_entropy(logits, labels).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    @torch.no_grad()
    def inference_seconds(self, chunk_edges: int, most_chunks: int | None = None) -> float:
        """Layer by layer over all neighbours, in fp32 as ours is. Only gathering and the layers are timed.

        With `most_chunks`, so many of each layer are run, evenly spaced, and their time is scaled up.
        """
        graph, total = self.data.graph, 0.0
        cuts = np.searchsorted(graph.offsets, np.arange(0, graph.num_edges, chunk_edges))
        chunks = list(pairwise(np.unique([*cuts, graph.num_nodes])))
        chosen = chunks[:: -(-len(chunks) // (most_chunks or len(chunks)))]
        x = self.model.eval().norm(self.data.features)
        for layer in self.model.layers:
            out, forward = x.new_zeros(graph.num_nodes, layer.out_width), self._prepared(layer)
            self._run(forward, x, out, chosen[:1])  # compiles, and warms the allocator
            total += self._run(forward, x, out, chosen) * len(chunks) / len(chosen)
            x = out
        return total

    def _run(
        self, layer: Callable[..., Tensor], x: Tensor, out: Tensor, chunks: Sequence[tuple[int, int]]
    ) -> float:
        def timed(start: int, end: int) -> float:
            block = self.sampler.in_edges(torch.arange(start, end, dtype=torch.int32, device=x.device))
            sources, rows = block.sources.unique(return_inverse=True)
            edges = torch.stack([rows, block.destinations])
            return seconds(
                lambda: out[start:end].copy_(layer(x.index_select(0, sources), x[start:end], edges))
            )

        return sum(timed(*chunk) for chunk in chunks)
