"""Where a worker's arrays live and how its steps run, chosen from the GPU's free memory."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from csa_dist import ops
from csa_dist.config import Config
from csa_dist.csa.schemes import needs_history, scheme_named
from csa_dist.graph import Graph, Part
from csa_dist.models import AttentionLayer, AttentionModel
from csa_dist.models.norms import BatchNorm
from csa_dist.sampling import fanouts_by_hop

GIB = 1 << 30
RESERVE = 2 * GIB
"""For the libraries' workspaces and the chunks of exact inference."""
STEPS_AHEAD = 32
MOST_DENSE_BYTES = GIB // 4
ALWAYS_PADDED_SLOTS = 4_000_000
"""Past this, and past the graph's own edges, padding would compute more than a CUDA graph saves."""


@dataclass(frozen=True)
class Placement:
    """The defaults are the CPU's."""

    precision: str = "fp32"
    fixed_shapes: bool = False
    captured: bool = False
    steps_ahead: int = 1  # how many steps are queued before their figures are read; the same on all workers
    on_host: frozenset[str] = frozenset()  # of "graph", "features" and "history"
    summary: str = field(default="", compare=False)


def is_made_dense(graph: Graph, model: AttentionModel) -> bool:
    """A model that needs dense rows gets a small sparse table written out once, a large one by batches."""
    is_small = 4 * math.prod(graph.table.shape) <= MOST_DENSE_BYTES
    return not isinstance(graph.table, np.ndarray) and not model.reads_sparse_features and is_small


def choose_placement(
    config: Config, graph: Graph, model: AttentionModel, workers: int, free: int, has_bf16: bool = True
) -> Placement:
    """Keep room for a step. Then each of graph, features and history goes on the GPU if it still fits."""
    train_nodes = graph.nodes_in(Part.TRAIN, config.data.split)
    seeds = math.ceil(min(config.train.batch_size or len(train_nodes), len(train_nodes)) / workers)
    fanouts = fanouts_by_hop(config.sampling.fanout, config.model.layers)
    hops = [fanout + 1 for fanout in fanouts if fanout]
    fixed = (
        bool(hops)
        and (isinstance(graph.table, np.ndarray) or is_made_dense(graph, model))
        and seeds * math.prod(hops) <= max(ALWAYS_PADDED_SLOTS, graph.num_edges)
        and step_bytes(model, graph, seeds, fanouts, padded=True) <= free - RESERVE
    )
    room = free - RESERVE - step_bytes(model, graph, seeds, fanouts, fixed)
    if config.cluster.gpu_memory_gib is not None:
        room = min(room, int(config.cluster.gpu_memory_gib * GIB))
    sizes = {
        "graph": sum(array.nbytes for array in graph.arrays().values()) - graph.table.nbytes,
        "features": (4 * math.prod(graph.table.shape) if is_made_dense(graph, model) else graph.table.nbytes)
        + 4 * graph.num_nodes * (model.shape.summariser.width if model.shape.summariser else 0),
    }
    if config.csa.weights and needs_history(scheme_named(config.csa.scheme)):
        slots = int(np.diff(graph.offsets)[train_nodes].sum()) + model.self_loops * len(train_nodes)
        sizes["history"] = (
            2 * slots * sum(model.layers[index].heads for index in config.csa.weights) // workers
        )
    on_host, places = set(), []
    for name, size in sizes.items():
        if size <= room:
            room -= size
        else:
            on_host.add(name)
        places.append(
            f"{name} ({size / GIB:.2f} GiB) {'in pinned host memory' if name in on_host else 'on the GPU'}"
        )
    precision = config.train.gpu_precision if has_bf16 else "fp32"
    # A batch norm's sums over the workers lie within the step, and a captured collective could hang.
    spans_workers = workers > 1 and any(isinstance(module, BatchNorm) for module in model.modules())
    captured = fixed and config.cluster.cuda_graphs and not spans_workers
    steps = "replayed as a CUDA graph" if captured else "launched kernel by kernel"
    summary = f"With {free / GIB:.1f} GiB free: {', '.join(places)}. Steps are in {precision}, {steps}."
    return Placement(precision, fixed, captured, STEPS_AHEAD, frozenset(on_host), summary)


def step_bytes(
    model: AttentionModel, graph: Graph, seeds: int, fanouts: list[int | None], padded: bool
) -> int:
    """A generous estimate of one step's memory: every row in fp32, with its gradient and two temporaries."""
    floats, destinations = 0, seeds
    for layer, fanout in zip(reversed(model.layers), fanouts, strict=True):
        slots = sources = destinations * (fanout + 1) if fanout else graph.num_edges + graph.num_nodes
        if not padded:
            slots, sources = min(slots, graph.num_edges + graph.num_nodes), min(sources, graph.num_nodes)
        source_width = _encoded_width(layer) + (graph.table.shape[1] if layer.index == 0 else 0)
        summed_width = min(layer.heads * layer.in_width, 4 * layer.projected_width)
        floats += sources * source_width + destinations * (summed_width + layer.out_width)
        floats += slots * (2 * layer.heads + 2)
        destinations = sources
    return 16 * floats + 32 * sum(parameter.numel() for parameter in model.parameters())


@torch.no_grad()
def _encoded_width(layer: AttentionLayer) -> int:
    with ops.using_backend("reference"):
        row = next(layer.parameters()).new_zeros(1, layer.in_width)
        return sum(rows.numel() for rows in layer.encode(row, project_first=False).values())


def free_bytes(device: torch.device) -> int:
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]
