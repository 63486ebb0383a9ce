"""Exact inference: layer by layer over all neighbours, in bounded chunks, split across the workers.

Only the nodes that the targets depend on are computed. A chunk's output is encoded for the next layer at
once, so what is stored is the narrower of the two.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor

from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.devices.precision import computing_in
from csa_dist.inference.outputs import Tables
from csa_dist.models import AttentionLayer, AttentionModel, Inputs, NodeRows, Rows
from csa_dist.ops import Block
from csa_dist.sampling import Sampler

CHUNK_BYTES = {"cpu": 32 << 20, "cuda": 512 << 20}
KEPT_SLOTS = 8_000_000
"""A graph with no more edges than this keeps its blocks between calls."""
KEPT_BYTES = 64 << 20
"""And one with no more features than this, what it has read of them."""


class Inference:
    """Plans once, and can then be run again as the weights change."""

    def __init__(
        self,
        model: AttentionModel,
        data: GraphData,
        targets: np.ndarray,
        group: Group,
        depth: int | None = None,
    ) -> None:
        """`targets` ascend, and are the same on every worker. `depth` stops short of the last layers."""
        self.model, self.data, self.group = model, data, group
        self.layers, self.shown_targets = model.layers[:depth], data.training_targets
        self.sampler = Sampler(data.topology, model.self_loops)
        self._in_place = data.is_read_in_place(model, training=False) and not self.layers[0].widths.narrows
        # Layer l reads the rows of needed[l] and writes those of needed[l + 1].
        self._needed = [targets.astype(np.int32)]
        for layer in reversed(self.layers):
            whole = layer.index == 0 and self._in_place
            self._needed.insert(0, self._all_nodes() if whole else self._reach(self._needed[0], layer))
        self._kept: dict[int, list[Block]] = {}
        self._kept_rows: dict[int, NodeRows] = {}

    @torch.no_grad()
    def outputs(self) -> Tensor:
        """[targets, the task's width], on every worker."""
        return self._run_layer(self.layers[-1], self._last_rows(), self._read_out)[""]

    @torch.no_grad()
    def outputs_by_part(self, parts: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """The same for some parts of the targets in turn, so that a wide output is never held for all."""
        rows = self._last_rows()
        for nodes in parts:
            yield self._run_layer(self.layers[-1], rows, self._read_out, nodes.astype(np.int32))[""]

    @torch.no_grad()
    def last_inputs(self, nodes: np.ndarray) -> Iterator[Inputs]:
        """What the last layer reads for some of the targets, which may differ by worker, in chunks."""
        yield from self.inputs(self.layers[-1], self._last_rows(), nodes)

    def rows(self) -> Iterator[Rows]:
        """Each layer's encoded input in turn. The workers compute them together."""
        with computing_in("fp32", self.data.device):
            rows = self._first_rows()
        yield rows
        for layer, following in pairwise(self.layers):
            rows = self._run_layer(layer, rows, _encoder(following))
            yield rows

    def inputs(self, layer: AttentionLayer, rows: Rows, nodes: np.ndarray) -> Iterator[Inputs]:
        """What a layer reads of its `rows` for some of the targets, in their order and in chunks."""
        return (Inputs.of(block, rows, layer.widths.narrows) for block in self._blocks(layer, nodes))

    def _read_out(self, x: Tensor) -> Rows:
        return {"": self.model.readout(x)}

    def _last_rows(self) -> Rows:
        return deque(self.rows(), maxlen=1)[0]

    def _first_rows(self) -> Rows:
        features, first, nodes = self.data.features, self.layers[0], self._needed[0]
        if self._in_place:
            return _encoder(first)(self.model.first_input(self.data.node_rows(None, self.shown_targets)))
        is_multiplied_sparse = self.model.reads_sparse_features and not isinstance(features, Tensor)
        width = max(first.projected_width, 0 if is_multiplied_sparse else features.shape[1])
        shares = self._shares(np.full(len(nodes), 4 * width))
        chunks = (
            self.model.first_input(self._node_rows(nodes, start, end))
            for start, end in pairwise(shares[self.group.rank])
        )
        return self._collect(chunks, _encoder(first), shares)

    def _node_rows(self, nodes: np.ndarray, start: int, end: int) -> NodeRows:
        rows = self._kept_rows.get(start) or self.data.node_rows(
            self.data.place(nodes[start:end]), self.shown_targets
        )
        if self.model.reads_sparse_features and self.data.graph.table.nbytes <= KEPT_BYTES:
            self._kept_rows[start] = rows
        return rows

    def _run_layer(
        self,
        layer: AttentionLayer,
        rows: Rows,
        encode: Callable[[Tensor], Rows],
        some: np.ndarray | None = None,
    ) -> Rows:
        nodes = self._needed[layer.index + 1] if some is None else some
        kept = self._kept if some is None else {}
        shares = self._shares(self._bytes_each(layer, nodes))
        own = shares[self.group.rank]
        blocks = kept.get(layer.index) or self._blocks(layer, nodes[own[0] : own[-1]])
        if self.data.graph.num_edges <= KEPT_SLOTS:
            blocks = kept[layer.index] = list(blocks)
        chunks = (self.model.advance(layer, Inputs.of(block, rows, layer.widths.narrows)) for block in blocks)
        with computing_in("fp32", self.data.device):
            return self._collect(chunks, encode, shares)

    def _collect(
        self, chunks: Iterator[Tensor], encode: Callable[[Tensor], Rows], shares: list[np.ndarray]
    ) -> Rows:
        """Encode this worker's chunks into tables, and fetch the other workers' rows."""
        if self.group.size == 1 and len(shares[0]) == 2:
            return encode(next(chunks))
        encoded = map(encode, chunks)
        first = next(encoded, None)
        shapes = self.group.first({name: tuple(rows.shape[1:]) for name, rows in (first or {}).items()})
        assert shapes is not None
        tables = Tables(shares[-1][-1], shapes, self.group)
        row = shares[self.group.rank][0]
        for chunk in chain([first] if first else [], encoded):
            for name, rows in chunk.items():
                tables[name][row : row + len(rows)] = rows
            row += len(rows)
        tables.exchange([slice(cuts[0], cuts[-1]) for cuts in shares])
        return tables

    def _blocks(self, layer: AttentionLayer, nodes: np.ndarray) -> Iterator[Block]:
        """Blocks for `nodes`, whose sources are rows of the layer's input table."""
        sources = self._needed[layer.index]
        if len(sources) == self.data.graph.num_nodes:
            yield from self._in_edges(layer, nodes)
            return
        row_of = np.zeros(self.data.graph.num_nodes, np.int32)
        row_of[sources] = np.arange(len(sources))
        rows, source_nodes = self.data.place(row_of), self.data.place(sources)
        for block in self._in_edges(layer, nodes):
            relabelled = rows.index_select(0, block.sources)
            yield replace(block, sources=relabelled, own_rows=rows[block.nodes], source_nodes=source_nodes)

    def _in_edges(self, layer: AttentionLayer, nodes: np.ndarray) -> Iterator[Block]:
        for start, end in pairwise(self._cuts(self._bytes_each(layer, nodes))):
            yield self.sampler.in_edges(self.data.place(nodes[start:end]))

    def _reach(self, nodes: np.ndarray, layer: AttentionLayer) -> np.ndarray:
        """The nodes and their in-neighbours; all nodes, where finding them would cost more than it saves."""
        if self.data.graph.degrees(nodes).sum() > self.data.graph.num_edges / 2:
            return self._all_nodes()
        reached = np.zeros(self.data.graph.num_nodes, bool)
        reached[nodes] = True
        for block in self._in_edges(layer, nodes):
            reached[block.sources.cpu().numpy()] = True
        return np.flatnonzero(reached).astype(np.int32)

    def _all_nodes(self) -> np.ndarray:
        return np.arange(self.data.graph.num_nodes, dtype=np.int32)

    def _bytes_each(self, layer: AttentionLayer, nodes: np.ndarray) -> np.ndarray:
        """Roughly what computing each node takes: its slots' ids, scores and weights, and its own sums."""
        summed_width = layer.projected_width if layer.widths.narrows else layer.heads * layer.in_width
        return self.data.graph.degrees(nodes) * (
            12 + 8 * layer.heads + 8 * self.model.shape.edge_features
        ) + 4 * (summed_width + 2 * layer.out_width + self.model.shape.classes * (layer is self.layers[-1]))

    def _cuts(self, costs: np.ndarray, parts: int | None = None) -> np.ndarray:
        """Where to cut rows into `parts` of equal cost; by default, into chunks."""
        ends = np.concatenate([[0], np.cumsum(costs)])
        count = parts or -(-int(ends[-1]) // CHUNK_BYTES[self.data.device.type])
        cuts = np.searchsorted(ends, np.linspace(0, ends[-1], count + 1))
        return cuts if parts else np.unique(cuts)

    def _shares(self, costs: np.ndarray) -> list[np.ndarray]:
        """Each worker's chunk boundaries."""
        return [
            start + self._cuts(costs[start:end])
            for start, end in pairwise(self._cuts(costs, self.group.size))
        ]


def _encoder(layer: AttentionLayer) -> Callable[[Tensor], Rows]:
    return lambda x: layer.encode(x, project_first=layer.widths.narrows)
