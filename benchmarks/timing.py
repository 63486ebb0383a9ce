"""Clocks for work in this process, on either device, and for whole commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch


def seconds(work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    started = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - started


def typical(work: Callable[[], object], rounds: int, warm_ups: int = 1) -> float:
    return statistics.median([seconds(work) for _ in range(warm_ups + rounds)][warm_ups:])


class Finished(NamedTuple):
    seconds: float
    peak_gib: float  # resident, the pages of mapped files included
    output: str


def timed_command(*command: object, environment: Mapping[str, str] | None = None) -> Finished:
    """Run a fresh process to its end. Exits if that fails."""
    started, words = time.perf_counter(), [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | (environment or {})) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words):.300} ended with status {os.waitstatus_to_exitcode(status)}")
    return Finished(time.perf_counter() - started, usage.ru_maxrss / 2**20, output)


def timed_csa_dist(*arguments: object, under: tuple[str, ...] = ()) -> Finished:
    """`under` is a command that starts it, such as one that sets a limit."""
    return timed_command(*under, sys.executable, "-m", "csa_dist", *arguments)
