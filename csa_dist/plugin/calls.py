"""From a conv's call in the user's forward pass to the block of the seeds' edges."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csa_dist.errors import InputError
from csa_dist.models import Inputs
from csa_dist.ops import Topology
from csa_dist.plugin.convs import Arguments, ConvView
from csa_dist.sampling import Sampler


class Tap:
    """A hook that keeps a conv's latest arguments, if a gradient could reach them."""

    def __init__(self) -> None:
        self._arguments: Arguments | None = None

    def __call__(self, conv: nn.Module, args: tuple[Any, ...], kwargs: Arguments) -> None:
        if torch.is_grad_enabled():
            self._arguments = dict(inspect.signature(conv.forward).bind(*args, **kwargs).arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tap, ()  # a copy of the model takes no batch along

    def take(self) -> Arguments:
        arguments, self._arguments = self._arguments, None
        if arguments is None:
            raise InputError("Call the model, with gradients on, before each call of csa.loss().")
        edges = arguments["edge_index"]
        if not isinstance(edges, Tensor) or edges.layout != torch.strided:
            raise InputError(
                "CSA needs the conv to be given an edge_index of shape [2, edges], not a matrix."
            )
        return arguments | {"edge_index": edges.as_tensor() if hasattr(edges, "as_tensor") else edges}


@dataclass(frozen=True)
class Call:
    arguments: Arguments
    sources: Tensor
    destinations: Tensor | None  # GATConv can do without their features
    num_destinations: int

    @classmethod
    def of(cls, arguments: Arguments) -> "Call":
        x, size = arguments["x"], arguments.get("size")
        sources, destinations = (x, x) if isinstance(x, Tensor) else x
        count = len(destinations) if destinations is not None else size[1] if size else len(sources)
        return cls(arguments, sources, destinations, count)

    def inputs(self, view: ConvView, seeds: Tensor) -> tuple[Inputs, Tensor]:
        """What the view reads for the seeds, and each slot's place in edge_index, or -1 for an added loop."""
        tails, heads = self.arguments["edge_index"]
        kept = heads.argsort(stable=True)
        kept = kept[(tails != heads)[kept]] if view.self_loops else kept
        offsets = F.pad(heads[kept].bincount(minlength=self.num_destinations).cumsum(0), (1, 0))
        by_edge = view.by_edge(self.arguments, kept, self.num_destinations)
        block = Sampler(Topology(offsets, tails[kept], None, by_edge), view.self_loops).in_edges(seeds)
        read, rows = torch.cat([seeds, block.sources]).unique(return_inverse=True)
        block = replace(block, sources=rows[len(seeds) :], own_rows=rows[: len(seeds)], source_nodes=read)
        given = {"x": self.destinations, "x_0": self.arguments.get("x_0")}
        own = {name: x[seeds] for name, x in given.items() if x is not None}
        places = F.pad(kept, (0, 1), value=-1)[block.edge_ids.clamp(max=len(kept))]
        return Inputs(block, view.encode(self.sources[read], project_first=True), own), places
