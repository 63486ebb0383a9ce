"""A graph and one of its splits, as tensors where the kernels can read them."""

import warnings
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from csa_dist.graph import Graph, Part
from csa_dist.ops import Topology


class GraphData:
    def __init__(self, graph: Graph, split: int, device: torch.device) -> None:
        self.graph, self.split, self.device = graph, split, device
        extras = (
            None if array is None else self.place(array) for array in (graph.edge_types, graph.edge_weights)
        )
        self.topology = Topology(self.place(graph.offsets), self.place(graph.neighbours), *extras)
        self.features = self.place(graph.features)

    def nodes_in(self, part: Part) -> np.ndarray:
        return self.graph.nodes_in(part, self.split)

    @cached_property
    def training_labels(self) -> Tensor:
        """Labels by node, with -1 outside the training split: no other label can reach a weight."""
        labels, nodes = np.full_like(self.graph.labels, -1), self.nodes_in(Part.TRAIN)
        labels[nodes] = self.graph.labels[nodes]
        return self.place(labels)

    def place(self, array: np.ndarray) -> Tensor:
        """On the CPU this shares the array's memory, so a node's workers share one memory map's pages."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(array).to(self.device)
