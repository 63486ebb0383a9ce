"""Write a graph as a user's Parquet tables, to time with prepare.py.

Ids are 14-character strings, each feature is a column, and the edges are listed once, in random order.

    python -m benchmarks.prepare_inputs SOURCE OUT
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from csa_dist.graph import ensure_prepared, open_graph

ROW_GROUP = 1 << 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", help="a data set's name, an OGB folder or a prepared graph")
    parser.add_argument("out", type=Path, help="the folder for nodes.parquet and edges.parquet")
    options = parser.parse_args()
    graph, random = open_graph(ensure_prepared(options.source)), np.random.default_rng(0)
    options.out.mkdir(parents=True, exist_ok=True)

    ids = pa.array([f"item{number:010x}" for number in random.choice(16**10, graph.num_nodes, replace=False)])
    features = {f"x{index}": column for index, column in enumerate(graph.features.T)}
    labels = pa.array([f"class {name}" for name in graph.info.classes]).take(graph.labels)
    pq.write_table(pa.table({"id": ids, **features, "label": labels}), options.out / "nodes.parquet")

    targets = np.repeat(np.arange(graph.num_nodes, dtype=np.int32), np.diff(graph.offsets))
    edges = random.permutation(np.flatnonzero(graph.neighbours < targets))
    schema = pa.schema({"source": ids.type, "target": ids.type})
    with pq.ParquetWriter(options.out / "edges.parquet", schema) as writer:
        for start in range(0, len(edges), ROW_GROUP):
            group = edges[start : start + ROW_GROUP]
            writer.write(
                pa.table([ids.take(graph.neighbours[group]), ids.take(targets[group])], schema=schema)
            )


if __name__ == "__main__":
    main()
