"""A graph and one of its splits, as tensors where the kernels can read them."""

import warnings
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from csa_dist.devices.pinned import pinned_empty
from csa_dist.devices.placement import Placement
from csa_dist.graph import Graph, Part
from csa_dist.ops import Topology
from csa_dist.tasks import task_class


class GraphData:
    def __init__(
        self, graph: Graph, split: int, device: torch.device, placement: Placement | None = None
    ) -> None:
        self.graph, self.split, self.device = graph, split, device
        self.placement = placement or Placement()
        offsets, neighbours = (self._resident("graph", array) for array in (graph.offsets, graph.neighbours))
        extras = (
            None if array is None else self._resident("graph", array)
            for array in (graph.edge_types, graph.edge_weights)
        )
        self.topology = Topology(offsets, neighbours, *extras)
        self.features = self._resident("features", graph.features)

    def nodes_in(self, part: Part) -> np.ndarray:
        return self.graph.nodes_in(part, self.split)

    @cached_property
    def missing(self) -> float:
        """What stands for no target."""
        return task_class(self.graph.info.task).missing

    @cached_property
    def training_targets(self) -> Tensor:
        """Targets by node, missing outside the training split: no other can reach a weight."""
        nodes = self.nodes_in(Part.TRAIN)
        return self.only_targets(nodes, self.graph.labels[nodes])

    def only_targets(self, nodes: np.ndarray, targets: np.ndarray) -> Tensor:
        by_node = np.full_like(self.graph.labels, self.missing)
        by_node[nodes] = targets
        return self.place(by_node)

    def place(self, array: np.ndarray) -> Tensor:
        """On the CPU this shares the array's memory, so a node's workers share one memory map's pages."""
        return _shared(array).to(self.device)

    def _resident(self, name: str, array: np.ndarray) -> Tensor:
        if name not in self.placement.on_host:
            return self.place(array)
        source = _shared(array)
        return pinned_empty(source.shape, source.dtype, self.device).copy_(source)


def _shared(array: np.ndarray) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)
