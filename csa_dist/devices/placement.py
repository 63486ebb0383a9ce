"""Where a worker's arrays live and how its steps run, chosen from the GPU's free memory."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from csa_dist.config import Config
from csa_dist.devices.group import Group
from csa_dist.devices.memory import GIB, Needs
from csa_dist.graph import Graph, Part
from csa_dist.models import AttentionModel
from csa_dist.models.norms import BatchNorm
from csa_dist.sampling import fanouts_by_hop

RESERVE = 2 * GIB
"""For the libraries' workspaces and the chunks of exact inference."""
SAFETY = 2
"""A GPU's step is given this many times its estimate, for casts and a CUDA graph's pool of its own."""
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
    short_features: bool = False  # whether steps read a bf16 copy, which halves their largest traffic
    workers_here: int = 1  # that share the host's memory
    summary: str = field(default="", compare=False)


def is_made_dense(graph: Graph, model: AttentionModel) -> bool:
    """A model that needs dense rows gets a small sparse table written out once, a large one by batches."""
    is_small = 4 * math.prod(graph.table.shape) <= MOST_DENSE_BYTES
    return not isinstance(graph.table, np.ndarray) and not model.reads_sparse_features and is_small


def choose_placement(
    config: Config, graph: Graph, model: AttentionModel, group: Group, free: int, has_bf16: bool = True
) -> Placement:
    """Keep room for a step. Then each of graph, features and history goes on the GPU if it still fits."""
    workers, train_nodes = group.size, graph.nodes_in(Part.TRAIN, config.data.split)
    seeds = math.ceil(min(config.train.batch_size or len(train_nodes), len(train_nodes)) / workers)
    fanouts = fanouts_by_hop(config.sampling.fanout, config.model.layers)
    hops = [fanout + 1 for fanout in fanouts if fanout]
    fixed = (
        bool(hops)
        and (isinstance(graph.table, np.ndarray) or is_made_dense(graph, model))
        and seeds * math.prod(hops) <= max(ALWAYS_PADDED_SLOTS, graph.num_edges)
        and taken_by(Needs.of(config, graph, model, workers, padded=True)) <= free - RESERVE
    )
    needs = Needs.of(config, graph, model, workers, fixed)
    needs._replace(history=0, scores=0).check(config, free, "on the GPU")
    on_host, places, room = _homes(config, graph, model, free - taken_by(needs), needs.history)
    precision = config.train.gpu_precision if has_bf16 else "fp32"
    is_read_whole = isinstance(graph.table, np.ndarray) and graph.table.dtype == np.float32
    is_read_whole = is_read_whole and model.reads_in_place(training=True)
    short = precision == "bf16" and is_read_whole and not on_host and graph.table.nbytes // 2 <= room
    # A batch norm's sums over the workers lie within the step, and a captured collective could hang.
    spans_workers = workers > 1 and any(isinstance(module, BatchNorm) for module in model.modules())
    captured = fixed and config.cluster.cuda_graphs and not spans_workers
    steps = "replayed as a CUDA graph" if captured else "launched kernel by kernel"
    summary = f"With {free / GIB:.1f} GiB free: {places}. Steps are in {precision}, {steps}."
    return Placement(precision, fixed, captured, STEPS_AHEAD, on_host, short, group.workers_here, summary)


def place_for_inference(
    config: Config, graph: Graph, model: AttentionModel, group: Group, free: int
) -> Placement:
    on_host, places, _ = _homes(config, graph, model, free, history=0)
    return Placement(on_host=on_host, workers_here=group.workers_here, summary=f"{places}.")


def _homes(
    config: Config, graph: Graph, model: AttentionModel, free: int, history: int
) -> tuple[frozenset[str], str, int]:
    """Which arrays stay on the host, that in words, and the room that is left on the GPU."""
    room = free - RESERVE
    if config.cluster.gpu_memory_gib is not None:
        room = min(room, int(config.cluster.gpu_memory_gib * GIB))
    sizes = {
        "graph": sum(array.nbytes for array in graph.arrays().values()) - graph.table.nbytes,
        "features": (4 * math.prod(graph.table.shape) if is_made_dense(graph, model) else graph.table.nbytes)
        + 4 * graph.num_nodes * (model.shape.summariser.width if model.shape.summariser else 0),
    } | ({"history": history} if history else {})
    on_host, places = set(), []
    for name, size in sizes.items():
        if size <= room:
            room -= size
        else:
            on_host.add(name)
        places.append(
            f"{name} ({size / GIB:.2f} GiB) {'in pinned host memory' if name in on_host else 'on the GPU'}"
        )
    return frozenset(on_host), ", ".join(places), room


def taken_by(needs: Needs) -> int:
    return SAFETY * needs.step + needs.weights


def free_bytes(device: torch.device) -> int:
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]
