"""What the `tune` and `compare` commands share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

OutOption = Annotated[
    str, typer.Option(metavar="DIR", help="The folder to write, or to resume from: a path or a URL.")
]
ParallelOption = Annotated[
    int | None, typer.Option(help="The most trials at once. By default, all that fit.")
]


@contextmanager
def announcing_stop() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too frees the folder and Ray
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes, and repeats no finished trial.", err=True)
        raise
