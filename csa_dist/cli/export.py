from typing import Annotated

import typer

import csa_dist
from csa_dist.cli.app import app


@app.command()
def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A finished run's folder or URL.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for model.safetensors and model.py.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another model at --out.")] = False,
) -> None:
    """Write a trained model as weights that stock PyG layers load."""
    print(f"Saved in {csa_dist.export(run, out=out, overwrite=overwrite)}")
