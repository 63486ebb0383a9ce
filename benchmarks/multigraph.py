"""Time WRGAT's multigraph on one thread: python -m benchmarks.multigraph SOURCE [--root DIR]."""

import argparse
import resource
import time

from csa_dist.graph import ensure_prepared, open_graph, synthetic_graph
from csa_dist.graph.derived.multigraph import build_multigraph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a graph, or NODES:MEAN_DEGREE for a generated one")
    parser.add_argument("--root")
    parser.add_argument("--relations", type=int, default=10)
    options = parser.parse_args()
    nodes, _, degree = options.source.partition(":")
    if nodes.isdigit():
        graph = synthetic_graph(int(nodes), mean_degree=float(degree))
    else:
        graph = open_graph(ensure_prepared(options.source, options.root))
    build_multigraph(synthetic_graph(100), 1)  # compiles
    started = time.perf_counter()
    edges = len(build_multigraph(graph, options.relations).neighbours)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{graph.num_edges:,} edges to {edges:,} in {seconds:.1f} s and {peak:.1f} GiB")


if __name__ == "__main__":
    main()
