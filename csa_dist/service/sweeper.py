"""Clears up after an embedded Ray, even if its driver is killed: Ray's agents would linger for a minute.

The sweeper is a process of its own. It is told process ids, one a line, and ends those processes when its
standard input gives an empty line or closes.
"""

import shutil
import subprocess
import sys
from contextlib import suppress

import psutil


class Sweeper:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        command = [sys.executable, "-P", __file__, folder]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def enlist(self) -> None:
        """Tell it of the processes that were started for the Ray in its folder."""
        assert self._process.stdin
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.pid != self._process.pid and self._folder in " ".join(child.cmdline()):
                    for process in [child, *child.children(recursive=True)]:
                        self._process.stdin.write(b"%d\n" % process.pid)

    def sweep(self) -> None:
        self._process.communicate(b"\n")


def _serve(folder: str) -> None:
    processes = []
    while pid := sys.stdin.readline().strip():
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))  # taken now, so that a reused id is told apart
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=1)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
