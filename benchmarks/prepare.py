"""Time `csa-dist prepare` as a user runs it, with its CPU time and peak memory, and then opening its graph.

python -m benchmarks.prepare SCRATCH OGB_FOLDER
python -m benchmarks.prepare SCRATCH --nodes FILE --edges FILE --label label
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import timed_csa_dist

OPEN = """
import sys, time
start = time.perf_counter()
from csa_dist.graph import open_graph
imported = time.perf_counter()
open_graph(sys.argv[1])
print(imported - start, time.perf_counter() - imported)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path, help="a folder with room for the graph, which is then removed")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to csa-dist prepare")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        graph = f"{scratch}/graph"
        os.environ["CSA_DIST_CACHE"] = f"{scratch}/cache"
        before = sum(os.times()[2:4])
        seconds, peak, _ = timed_csa_dist("prepare", *options.arguments, "--out", graph)
        figures = {"prepare_s": seconds, "cpu_s": sum(os.times()[2:4]) - before, "peak_gib": peak}
        for opening in ("first_open_s", "next_open_s"):
            output = subprocess.check_output([sys.executable, "-c", OPEN, graph], text=True)
            figures["import_s"], figures[opening] = map(float, output.split())
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
