"""What eight edge columns add to a step of `default`, on a generated graph of ogbn-products' size.

python -m benchmarks.edge_columns [GRAPH]
"""

import statistics
import sys
from dataclasses import replace

import numpy as np

from benchmarks.generated import products_like
from benchmarks.timing import seconds
from csa_dist.config import load_config
from csa_dist.graph import Graph, open_graph
from csa_dist.training.choosing import chosen
from csa_dist.training.loop import Trainer

COLUMNS, STEPS = 8, 60


def with_columns(graph: Graph) -> Graph:
    some = np.random.default_rng(0).standard_normal((1 << 16, COLUMNS)).astype(np.float16)
    info = graph.info.model_copy(update={"num_edge_features": COLUMNS})
    return replace(graph, info=info, edge_features=np.resize(some, (graph.num_edges, COLUMNS)))


def main() -> None:
    graph = open_graph(sys.argv[1]) if sys.argv[1:] else products_like(1)
    config = chosen(load_config("default", {"eval.enabled": False}), graph)
    runs = [Trainer(config, each).run() for each in (graph, with_columns(graph))]
    times = [[seconds(run.__next__) for run in runs] for _ in range(STEPS)]  # in turn, to share any drift
    plain, wide = (1000 * statistics.median(each) for each in zip(*times, strict=True))
    print(f"{plain:.1f} ms without, {wide:.1f} ms with: {wide / plain - 1:+.0%}")


if __name__ == "__main__":
    main()
