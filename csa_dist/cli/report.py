from typing import Annotated

import typer

import csa_dist
from csa_dist.cli.app import app


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="RUN_OR_DIR", help="A run, a comparison or a search.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The .html file. By default, report.html in the folder."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file other than an unchanged report.")
    ] = False,
) -> None:
    """Write one self-contained HTML page about a run, a comparison or a search."""
    print(csa_dist.report(folder, out=out, overwrite=overwrite))
