"""The columns of the two tables, under the user's own ids and labels."""

from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.graph import Graph, Part, node_ids
from csa_dist.prediction.explanation import NONE, strongest
from csa_dist.prediction.predictor import Attended
from csa_dist.prediction.targets import PART_NAMES

EDGE_COLUMNS = ("source", "target", "attention")

Named = dict[str, Any]


class Columns:
    def __init__(self, graph: Graph, split: int, is_multigraph: bool) -> None:
        self.types = graph.edge_types  # in WRGAT's multigraph, these are relations and not the user's
        self.type_names = [] if is_multigraph else graph.info.edge_types
        self.node_types, self.node_type_names = graph.node_types, graph.info.node_types
        self.target_ids = node_ids(graph, graph.info.target_type)
        self.roles, self.ids = graph.splits[split], node_ids(graph)

    def split(self, nodes: np.ndarray) -> Named:
        return {"split": pa.array([PART_NAMES.get(part) for part in Part]).take(self.roles[nodes])}

    def embeddings(self, rows: np.ndarray) -> Named:
        return {"embedding": pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])}

    def neighbours(self, attended: Attended, count: int, self_loops: bool) -> Named:
        weights = attended.weights.mean(0)
        named: Named = {"self_attention": weights[attended.is_self]} if self_loops else {}
        sizes = np.where(attended.is_self, np.float32(-1), np.abs(weights))  # FAGCN's weights have a sign
        for rank, slots in enumerate(strongest(attended.offsets, sizes, count).T, 1):
            found = pa.array(slots, mask=slots == NONE)
            named[f"neighbour_{rank}"] = self.ids.take(pa.array(attended.sources).take(found))
            named[f"attention_{rank}"] = pa.array(weights).take(found)
            if self.node_types is not None:
                named[f"neighbour_type_{rank}"] = self._types_of(attended.sources).take(found)
            if self.type_names:
                named[f"relation_{rank}"] = self._relations(attended).take(found)
        return named

    def edges(self, nodes: np.ndarray, attended: Attended, layers: list[int]) -> Named:
        ends = (
            self.ids.take(attended.sources),
            self.target_ids.take(np.repeat(nodes, np.diff(attended.offsets))),
        )
        named: Named = dict(zip(EDGE_COLUMNS, (*ends, attended.weights.mean(0)), strict=True))
        if len(layers) > 1:
            named |= {f"layer_{n + 1}": weights for n, weights in zip(layers, attended.weights, strict=True)}
        if self.types is not None:
            named["type"] = self._relations(attended)
        if self.node_types is not None:
            named["source_type"] = self._types_of(attended.sources)
        return named

    def _relations(self, attended: Attended) -> pa.Array:
        types = pa.array(self.types).take(pa.array(attended.edge_ids, mask=attended.is_self))
        return pa.array(self.type_names).take(types) if self.type_names else types

    def _types_of(self, nodes: np.ndarray) -> pa.Array:
        assert self.node_types is not None
        return pa.array(self.node_type_names).take(self.node_types[nodes])
