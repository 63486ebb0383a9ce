"""Time `csa-dist predict` as a user runs it, with its peak memory and the size of what it wrote.

python -m benchmarks.predict SCRATCH RUN [--cases few,all,...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import timed_csa_dist
from csa_dist.graph import node_ids, open_graph
from csa_dist.run.folder import RunFolder

CHOSEN = 100
CASES = {
    "few": "--nodes {0}/ids.csv --out {0}/out/p.csv",
    "few-explained": "--nodes {0}/ids.csv --explain 3 --out {0}/out/p.csv",
    "all": "--out {0}/out/p.parquet",
    "all-csv": "--out {0}/out/p.csv",
    "all-explained": "--explain 3 --attention {0}/out/edges.parquet --out {0}/out/p.parquet",
}


def measure(run: str, options: str, ids: list[object], parent: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        Path(scratch, "ids.csv").write_text("".join(f"{each}\n" for each in ids))
        seconds, peak, _ = timed_csa_dist("predict", run, *(o.format(scratch) for o in options.split()))
        written = sum(file.stat().st_size for file in Path(scratch, "out").iterdir())
    return {"seconds": seconds, "peak_gib": peak, "written_gib": written / 2**30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "scratch", type=Path, help="a folder with room for the tables, which are then removed"
    )
    parser.add_argument("run", help="a finished run")
    parser.add_argument("--cases", default=",".join(CASES))
    options = parser.parse_args()
    graph = open_graph(RunFolder(options.run).manifest().graph)
    ids = node_ids(graph).take(np.random.default_rng(0).choice(graph.num_nodes, CHOSEN)).to_pylist()
    for case in options.cases.split(","):
        figures = measure(options.run, CASES[case], ids, options.scratch)
        print(json.dumps({"case": case} | {name: round(x, 2) for name, x in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
