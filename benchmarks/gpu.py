"""Step, epoch and exact inference of products-gat on one GPU, beside PyG's GATConv on the same blocks.

python benchmarks/gpu.py [--scale 1] [--no-compile] [KEY=VALUE]...

It generates a graph of the size of ogbn-products, and needs no Ray and no download. Our times include
sampling and CSA-III. PyG's include neither, and its blocks hold each node once. Without a GPU it runs on the
CPU, which only shows that it works: pass a small --scale.
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.profiler import profile
from torch_geometric.nn import GATConv

from csa_dist.config import Config, load_config
from csa_dist.engine.batch import Batch
from csa_dist.engine.gpu.precision import computing_in
from csa_dist.engine.group import Group
from csa_dist.engine.inference import Inference
from csa_dist.engine.trainer import Trainer
from csa_dist.graph import Graph, synthetic_graph
from csa_dist.ops import Block
from csa_dist.sampling import Sampler

NODES, EDGES, TRAINING, VALIDATION = 2_449_029, 61_859_140, 196_615, 39_323
ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
STEPS, ROUNDS = (16, 5) if ON_GPU else (2, 1)
PYG_CHUNK_EDGES = 1_000_000


def seconds(work: Callable[[], object]) -> float:
    if ON_GPU:
        torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def typical(work: Callable[[], object], rounds: int = ROUNDS) -> float:
    work()  # compiles
    return statistics.median(seconds(work) for _ in range(rounds))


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
    trainer = Trainer(config, graph, Group(device=DEVICE))
    print(trainer.placement.summary)
    peak_gib()
    records = filter(None, trainer.run())
    next(records)  # the first epoch compiles and captures
    epoch = statistics.median(seconds(records.__next__) for _ in range(3))
    batches = list(islice(cycle(islice(trainer.batches(), STEPS)), STEPS))

    def steps(step: Callable[[Batch], Tensor] = trainer.step) -> None:
        for batch in batches:
            step(batch)

    figures = {"step ms": 1000 * typical(steps) / STEPS, "epoch s": epoch, "training GiB": peak_gib()}
    with profile() as profiler:
        seconds(steps)
    order = "self_device_time_total" if ON_GPU else "self_cpu_time_total"
    table = profiler.key_averages().table(order, row_limit=25, max_name_column_width=50)
    print(f"{STEPS} steps, by kernel:\n{table}")
    model, data, group = trainer.network.model, trainer.data, trainer.group
    del trainer, records, steps
    peak_gib()
    inference = Inference(model, data, np.arange(graph.num_nodes), group)
    return figures | {"inference s": typical(inference.logits, 1), "inference GiB": peak_gib()}


class PygLayer(nn.Module):
    def __init__(self, in_width: int, heads: int, width: int, dropout: float, last: bool) -> None:
        super().__init__()
        self.conv = GATConv(in_width, width, heads, concat=not last, add_self_loops=False)
        self.skip = nn.Linear(in_width, width if last else heads * width)
        self.dropout, self.last = dropout, last

    def forward(self, x: Tensor, own: Tensor, edges: Tensor) -> Tensor:
        out = self.conv((x, own), edges) + self.skip(own)
        return out if self.last else F.dropout(F.elu(out), self.dropout, self.training)


class PygGat(nn.ModuleList):
    def forward(self, x: Tensor, blocks: list[tuple[Tensor, Tensor]]) -> Tensor:
        for layer, (edges, nodes) in zip(self, blocks, strict=True):
            x = layer(x, x[: nodes.shape[0]], edges)
        return x


def edge_index(block: Block) -> Tensor:
    return torch.stack([block.sources.long(), block.destinations])


def pyg(config: Config, graph: Graph, compiled: bool) -> dict[str, float]:
    trainer = Trainer(config, graph, Group(device=DEVICE))
    data, precision = trainer.data, trainer.placement.precision
    sampler = Sampler(data.topology, self_loops=True)
    model = PygGat(
        PygLayer(layer.in_width, layer.heads, layer.width, layer.dropout, layer.is_last)
        for layer in trainer.network.model.layers
    ).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), config.train.learning_rate, fused=True)
    forward = torch.compile(model, dynamic=True) if compiled else model
    batches = []
    for batch in islice(cycle(islice(trainer.batches(), STEPS)), STEPS):
        seeds = batch.seeds[batch.seeds >= 0]
        blocks = sampler.blocks(seeds, trainer.step.fanouts, batch.draws, in_place=False)
        edges = [(edge_index(block), block.nodes) for block in blocks]
        batches.append((blocks[0].source_nodes, edges, data.training_labels[seeds].long()))
    steps_per_epoch = trainer.schedule.steps_per_epoch
    del trainer
    peak_gib()

    def steps() -> None:
        for nodes, blocks, labels in batches:
            with computing_in(precision, DEVICE):
                loss = F.cross_entropy(forward(data.features.index_select(0, nodes), blocks), labels)
                loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    step = typical(steps) / STEPS
    figures = {"step ms": 1000 * step, "epoch s": step * steps_per_epoch, "training GiB": peak_gib()}
    model.eval()
    layers = [torch.compile(layer, dynamic=True) if compiled else layer for layer in model]
    pyg_inference(layers, sampler, graph, data.features)
    return figures | {
        "inference s": pyg_inference(layers, sampler, graph, data.features),
        "inference GiB": peak_gib(),
    }


@torch.no_grad()
def pyg_inference(layers: list[Callable[..., Tensor]], sampler: Sampler, graph: Graph, x: Tensor) -> float:
    """Layer by layer over all neighbours, in fp32 as ours is. Only gathering and the layers are timed."""
    total = 0.0
    for layer in layers:
        outputs: list[Tensor] = []
        for own, sources, edges in pyg_chunks(sampler, graph):
            total += seconds(lambda: outputs.append(layer(x[sources], x[own], edges)))  # noqa: B023
        x = torch.cat(outputs)
    return total


def pyg_chunks(sampler: Sampler, graph: Graph) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    cuts = np.searchsorted(graph.offsets, np.arange(0, graph.num_edges, PYG_CHUNK_EDGES))
    for start, end in pairwise(np.unique([*cuts, graph.num_nodes])):
        block = sampler.in_edges(torch.arange(start, end, dtype=torch.int32, device=DEVICE))
        sources, rows = block.sources.unique(return_inverse=True)
        yield block.nodes, sources, torch.stack([rows, block.destinations])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--scale", type=float, default=1.0, help="the graph's size, as a share of products")
    parser.add_argument("--no-compile", action="store_true", help="leave out PyG under torch.compile")
    arguments = parser.parse_args()
    config = load_config("products-gat", ["eval.enabled=false", *arguments.overrides])
    graph = synthetic_graph(
        round(NODES * arguments.scale),
        mean_degree=2 * EDGES / NODES,
        features=100,
        classes=47,
        homophily=0.81,
        degree_skew=1.3,
        train_share=TRAINING / NODES,
        valid_share=VALIDATION / NODES,
    )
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
