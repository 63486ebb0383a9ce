"""The memory that is planned for a run's steps, beside what they take.

    python -m benchmarks.memory

Each case runs in a fresh process, whose peak is counted from just before the model is made.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

from benchmarks.pages import markdown
from csa_dist.config import load_config
from csa_dist.devices.memory import GIB, Needs
from csa_dist.graph import synthetic_graph
from csa_dist.training.loop import Trainer

FULL = "sampling.fanout=all train.batch_size=null"
CASES = {
    "GAT, sampled": "train.batch_size=1024",
    "GATv2, sampled": "model.name=gatv2",
    "UniMP, sampled": "model.name=unimp",
    "GAT, full batch": FULL,
    "FAGCN, full batch": f"{FULL} model.name=fagcn model.width=256",
    "DeepGAT, full batch": f"{FULL} model.name=deepgat model.layers=6 model.heads=1 model.width=128",
    "GAT, wide": "model.width=512 sampling.fanout=2 train.batch_size=64",
}
NODES, STEPS = 100_000, 3


def _resident(name: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) << 10


def planned_and_taken(keys: str) -> tuple[int, int]:
    config = load_config("products-gat", [*keys.split(), "eval.enabled=false"])
    for nodes in (300, NODES):  # the first loads the kernels
        graph = synthetic_graph(nodes, features=100, classes=47, mean_degree=30)
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
        before, trainer = _resident("VmRSS"), None
        trainer = Trainer(config, graph)
        list(islice(trainer.run(), STEPS))
    return sum(Needs.of(config, graph, trainer.network.model, 1)), _resident("VmHWM") - before


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        found = pool.map(planned_and_taken, CASES.values())
        rows = [
            [name, *(f"{size / GIB:.2f}" for size in pair)] for name, pair in zip(CASES, found, strict=True)
        ]
    print(markdown(["Steps", "Planned, GiB", "Taken, GiB"], rows))


if __name__ == "__main__":
    main()
