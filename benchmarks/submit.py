"""Seconds from `csa-dist submit` to the first training step, beside an empty Ray Train job's.

python -m benchmarks.submit GRAPH SCRATCH [--address URL] [--workers 2] [--repeats 3]

GRAPH and SCRATCH are URLs or paths that this machine and the cluster both see. The first repeat includes
each node's fetch of the graph.
"""

import argparse
import subprocess
import sys
import time
import uuid

import csa_dist
from csa_dist.storage import Folder

EMPTY_JOB = """
import sys, fsspec
from ray.train import ScalingConfig
from ray.train.torch import TorchTrainer

workers, marker = int(sys.argv[1]), sys.argv[2]

def nothing():
    with fsspec.open(marker, "wb") as file:
        file.write(b"started")

TorchTrainer(nothing, scaling_config=ScalingConfig(num_workers=workers)).fit()
"""


def seconds_until(out: Folder, name: str, started: float) -> float:
    while not out.has(name):
        if time.monotonic() - started > 600:
            sys.exit(f"{out / name} did not appear. See `csa-dist jobs list`.")
        time.sleep(0.2)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("scratch")
    parser.add_argument("--address")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    jobs = csa_dist.jobs(arguments.address)
    for _ in range(arguments.repeats):
        name = f"empty-{uuid.uuid4().hex[:8]}"
        out = Folder.at(arguments.scratch) / name
        script = ["python", "-c", EMPTY_JOB, str(arguments.workers), str(out / "started")]
        started = time.monotonic()
        jobs.client.submit(name, script, ["empty"], {})
        empty = seconds_until(out, "started", started)
        jobs.follow(name, show=len)

        settings = [
            f"data.source={arguments.graph}",
            f"cluster.workers={arguments.workers}",
            "eval.enabled=false",
        ]
        command = ["train", "products-gat", *settings, "train.max_steps=8", "--out", str(out / "run")]
        submit = [
            sys.executable,
            "-m",
            "csa_dist",
            "submit",
            "--address",
            jobs.client.address,
            "--",
            *command,
        ]
        started = time.monotonic()
        with subprocess.Popen(submit, stdout=subprocess.DEVNULL):
            ours = seconds_until(out / "run", "progress.json", started)
        print(f"empty Ray Train job {empty:.1f} s, csa-dist {ours:.1f} s, difference {ours - empty:+.1f} s")


if __name__ == "__main__":
    main()
