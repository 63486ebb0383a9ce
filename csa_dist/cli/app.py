"""The Typer application, and the arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

import csa_dist
from csa_dist.cli._repeats import RefusingRepeats

app = typer.Typer(
    cls=RefusingRepeats, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

_RECIPES = sorted(file.stem for file in Path(csa_dist.__file__).parent.glob("config/recipes/*.yaml"))
RecipeArgument = Annotated[
    str, typer.Argument(metavar="RECIPE", help=f"A YAML file, or one of: {', '.join(_RECIPES)}.")
]
OverridesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as train.epochs=10."),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(csa_dist.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train attention GNNs on large graphs with Causal Supervision of Attention."""
