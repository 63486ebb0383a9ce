"""Trials a minute against the usual set-up, and the overhead of one trial.

    scripts/isolated python -m benchmarks.tune --source cora --root DATA

Both sides are fresh processes that try the same grid of learning rates and dropouts on `small-gat`, for all
its epochs, on every core. Each is timed from its start to the end of its last trial. csa-dist also trains
CSA's history scheme, which the usual set-up lacks.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from itertools import pairwise
from math import prod
from pathlib import Path

from benchmarks.timing import timed_command, timed_csa_dist
from csa_dist.graph import ensure_prepared
from csa_dist.search.folder import StudyFolder

GRID = {"train.learning_rate": [0.0025, 0.005, 0.01, 0.02], "model.dropout": [0.3, 0.5, 0.6]}
OVERHEAD_TRIALS = 40


def search(out: Path, space: dict, *arguments: str) -> tuple[float, list]:
    """Seconds until the winner is known, and the trials in the order that they ended."""
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps(space))
    command = ["tune", file, "small-gat", *arguments, "--no-early-stopping", "--seeds=2", "--out", out]
    started = time.time()
    timed_csa_dist(*command)
    trials = sorted(StudyFolder(out).trials(), key=lambda trial: trial.clock)
    return (out / "best.yaml").stat().st_mtime - started, trials


def usual_search(graph: str, epochs: int, storage: Path) -> tuple[float, float]:
    command = ["-m", "benchmarks.peers.pyg_tune", graph, json.dumps(GRID), str(epochs), storage]
    started = time.time()
    output = timed_command(sys.executable, *command, environment={"PYTHONPATH": str(Path.cwd())}).output
    ended, best = json.loads(output.splitlines()[-1])
    return ended - started, best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="cora")
    parser.add_argument("--root")
    parser.add_argument("--epochs", type=int, default=120)
    parser.add_argument("--only", choices=["overhead", "ours", "usual"])
    arguments = parser.parse_args()
    graph, count = ensure_prepared(arguments.source, arguments.root), prod(map(len, GRID.values()))
    source = f"data.source={graph}"

    def show(name: str, seconds: float, best: float) -> None:
        print(
            f"{name}: {count} trials in {seconds:.1f} s, {60 * count / seconds:.1f} a minute, best {best:.4f}"
        )

    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "overhead"):
            space = {"csa.weight": {"low": 0.05, "high": 2, "log": True}}
            options = ["train.epochs=3", "cluster.threads=1", "--parallel=1", f"--trials={OVERHEAD_TRIALS}"]
            _, trials = search(Path(scratch) / "overhead", space, source, *options)
            # All between one trial's end and the next's that is neither training nor scoring.
            gaps = [b.clock - a.clock - sum(b.phases.values()) for a, b in pairwise(trials)]
            print(f"overhead of a trial: mean {statistics.fmean(gaps):.3f} s, most {max(gaps):.3f} s")
        if arguments.only in (None, "ours"):
            epochs = f"train.epochs={arguments.epochs}"
            seconds, trials = search(Path(scratch) / "grid", GRID, source, epochs, "--method=grid")
            show("csa-dist", seconds, max(trial.valid for trial in trials))
        if arguments.only in (None, "usual"):
            show("PyG in a Tune function", *usual_search(graph, arguments.epochs, Path(scratch) / "usual"))


if __name__ == "__main__":
    main()
