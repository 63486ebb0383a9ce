"""What the `tune` and `compare` commands share."""

from typing import Annotated

import typer

OutOption = Annotated[
    str, typer.Option(metavar="DIR", help="The folder to write, or to resume from: a path or a URL.")
]
ParallelOption = Annotated[
    int | None, typer.Option(help="The most trials at once. By default, all that fit.")
]
