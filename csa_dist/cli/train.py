from typing import Annotated

import typer

import csa_dist
from csa_dist.cli._stopping import announcing_stop
from csa_dist.cli.app import OverridesArgument, RecipeArgument, app


@app.command()
def train(
    recipe: RecipeArgument,
    out: Annotated[str, typer.Option(metavar="RUN", help="The run's folder: a path or a URL.")],
    overrides: OverridesArgument = None,
    track: Annotated[
        str | None, typer.Option(metavar="mlflow|wandb", help="Also send settings, epochs and scores there.")
    ] = None,
) -> None:
    """Train a model. The same command again resumes it."""
    from csa_dist.config import load_config

    load_config(recipe, overrides or ())  # a typing mistake is answered before torch is loaded
    with announcing_stop("from the last checkpoint"):
        print(f"{csa_dist.train(recipe, overrides or (), out=out, track=track)} Saved in {out}")
