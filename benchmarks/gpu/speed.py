"""Step, epoch and exact inference of products-gat on one GPU, beside PyG's GATConv on the same blocks.

python -m benchmarks.gpu.speed [--scale 1] [--no-compile] [KEY=VALUE]...

It generates a graph of the size of ogbn-products, and needs no Ray and no download. Our times include
sampling and CSA-III. PyG's include neither, and its blocks hold each node once. Without a GPU it runs on the
CPU, which only shows that it works: pass a small --scale.
"""

import argparse
import gc
import statistics
from collections.abc import Callable
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor
from torch.profiler import profile

from benchmarks.generated import products_like
from benchmarks.peers.pyg_blocks import OnOurBlocks
from benchmarks.timing import seconds, typical
from csa_dist.config import Config, load_config
from csa_dist.devices.group import Group
from csa_dist.graph import Graph
from csa_dist.inference.exact import Inference
from csa_dist.training.batch import Seeds
from csa_dist.training.gpu.start import checked_placement
from csa_dist.training.loop import Trainer

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
STEPS, ROUNDS = (16, 5) if ON_GPU else (2, 1)
PYG_CHUNK_EDGES = 1_000_000


def peak_gib() -> float:
    """Since the last call. Reserved, not allocated: a CUDA graph's own memory shows only there."""
    if not ON_GPU:
        return float("nan")
    peak = torch.cuda.max_memory_reserved()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return peak / 2**30


def ours(config: Config, graph: Graph) -> dict[str, float]:
    trainer = Trainer(config, graph, Group(device=DEVICE), checked_placement)
    print(trainer.data.placement.summary)
    peak_gib()
    records = filter(None, trainer.run())
    next(records)  # the first epoch compiles and captures
    epoch = statistics.median(seconds(records.__next__) for _ in range(3))
    batches = list(islice(cycle(islice(trainer.feed.epoch_from(trainer.state.step), STEPS)), STEPS))

    def steps(step: Callable[[Seeds], Tensor] = trainer.step) -> None:
        for batch in batches:
            step(batch)

    figures = {"step ms": 1000 * typical(steps, ROUNDS) / STEPS, "epoch s": epoch, "training GiB": peak_gib()}
    with profile() as profiler:
        seconds(steps)
    order = "self_device_time_total" if ON_GPU else "self_cpu_time_total"
    table = profiler.key_averages().table(order, row_limit=25, max_name_column_width=50)
    print(f"{STEPS} steps, by kernel:\n{table}")
    model, data, group = trainer.network.model, trainer.data, trainer.group
    del trainer, records, steps
    peak_gib()
    inference = Inference(model, data, np.arange(graph.num_nodes), group)
    return figures | {"inference s": typical(inference.outputs, 1), "inference GiB": peak_gib()}


def pyg(config: Config, graph: Graph, compiled: bool) -> dict[str, float]:
    trainer = Trainer(config, graph, Group(device=DEVICE), checked_placement)
    peer, steps_per_epoch = OnOurBlocks(trainer, STEPS, compiled), trainer.schedule.steps_per_epoch
    del trainer
    peak_gib()
    step = typical(lambda: [peer.step() for _ in range(STEPS)], ROUNDS) / STEPS
    figures = {"step ms": 1000 * step, "epoch s": step * steps_per_epoch, "training GiB": peak_gib()}
    return figures | {"inference s": peer.inference_seconds(PYG_CHUNK_EDGES), "inference GiB": peak_gib()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--scale", type=float, default=1.0, help="the graph's size, as a share of products")
    parser.add_argument("--no-compile", action="store_true", help="leave out PyG under torch.compile")
    arguments = parser.parse_args()
    config = load_config("products-gat", ["eval.enabled=false", *arguments.overrides])
    graph = products_like(arguments.scale)
    print(f"{torch.cuda.get_device_name() if ON_GPU else 'CPU'}, torch {torch.__version__}")
    largest = np.diff(graph.offsets).max()
    print(f"{graph.num_nodes:,} nodes, {graph.num_edges:,} in-edges, at most {largest:,} a node")
    rows = {"csa-dist": ours(config, graph)}
    print(f"{'':<14}", *(f"{name:>14}" for name in rows["csa-dist"]))
    variants = {"PyG eager": False} | ({} if arguments.no_compile else {"PyG compiled": True})
    for name in [*rows, *variants]:
        if name in variants:
            rows[name] = pyg(config, graph, variants[name])
        print(f"{name:<14}", *(f"{figure:>14.3f}" for figure in rows[name].values()), flush=True)
    ratio = min(rows[name]["step ms"] for name in variants) / rows["csa-dist"]["step ms"]
    print(f"The faster PyG step takes {ratio:.1f} times as long as ours.")


if __name__ == "__main__":
    main()
