from typing import Annotated

import typer

import csa_dist
from csa_dist.cli.app import app


@app.command()
def doctor(
    device: Annotated[
        str, typer.Option(metavar="auto|cpu|cuda", help="What to check: by default, any GPUs.")
    ] = "auto",
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Also check this many workers together: by default, one for each GPU."
        ),
    ] = None,
) -> None:
    """Check this machine: versions, devices, each kernel and a few whole training steps."""
    diagnosis = csa_dist.doctor(
        device=device, workers=workers, show=lambda finding: print(finding, flush=True)
    )
    print(diagnosis.verdict)
    raise typer.Exit(0 if diagnosis.passed else 1)
