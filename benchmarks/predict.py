"""Time `csa-dist predict` as a user runs it, with its peak memory and the size of what it wrote.

python benchmarks/predict.py SCRATCH RUN [--cases few,all,...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from csa_dist.engine.run_folder import RunFolder
from csa_dist.graph import node_ids, open_graph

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
        command = [
            sys.executable,
            "-m",
            "csa_dist",
            "predict",
            run,
            *(o.format(scratch) for o in options.split()),
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("csa-dist predict failed")
        written = sum(file.stat().st_size for file in Path(scratch, "out").iterdir())
    return {"seconds": seconds, "peak_gib": usage.ru_maxrss / 2**20, "written_gib": written / 2**30}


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
