"""Ctrl-C and SIGTERM in the commands that can resume."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def announcing_stop(how: str = "and repeats no finished trial") -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too frees the folder and Ray
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Stopped. The same command resumes {how}.", err=True)
        raise
