"""Throughput of one and of several one-core workers, and how the history is divided among them.

python -m benchmarks.scaling GRAPH [--workers 2] [--steps 40] [--repeats 2]
"""

import argparse
import tempfile
from functools import partial

import torch.distributed as dist

import csa_dist
from csa_dist.config import Config, load_config
from csa_dist.devices.group import Group
from csa_dist.graph import ensure_prepared, open_graph
from csa_dist.service.train import run_workers
from csa_dist.training.loop import Trainer


def history_bytes(config: Config, group: Group, _: object) -> list[int]:
    stores = Trainer(config, open_graph(config.data.source), group).step.history.stores.values()
    sizes = [0] * group.size
    dist.all_gather_object(sizes, sum(store.scores.nbytes + store.written_at.nbytes for store in stores))
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    settings = {"data.source": ensure_prepared(arguments.graph), "train.max_steps": arguments.steps}
    one = load_config(
        "products-gat", settings | {"eval.enabled": False, "cluster.threads": 1, "cluster.workers": 1}
    )
    many = load_config(one, {"cluster.workers": arguments.workers})
    for _ in range(arguments.repeats):
        seconds = []
        for config in (one, many):
            with tempfile.TemporaryDirectory() as out:
                result = csa_dist.train(config, out=out)
            seconds.append(result.step_s)
            print(f"{result.workers} worker(s): median step {result.step_s:.4f} s; phases {result.seconds}")
        print(f"throughput {seconds[0] / seconds[1]:.2f}x")
    sizes = run_workers(partial(history_bytes, many), many.cluster)
    print("history held:", ", ".join(f"{size / 2**20:.0f} MiB ({size / sum(sizes):.1%})" for size in sizes))


if __name__ == "__main__":
    main()
