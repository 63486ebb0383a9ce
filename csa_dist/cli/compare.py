from typing import Annotated

import typer

import csa_dist
from csa_dist.cli._stopping import announcing_stop
from csa_dist.cli._study import OutOption, ParallelOption
from csa_dist.cli.app import OverridesArgument, RecipeArgument, app


@app.command()
def compare(
    recipe: RecipeArgument,
    out: OutOption,
    overrides: OverridesArgument = None,
    schemes: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Such as I,II,III. By default, the recipe's.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Seeds for each split: 10, or 1 with --splits.")] = None,
    splits: Annotated[
        str | None, typer.Option(metavar="N|all", help="Pair by the graph's stored splits.")
    ] = None,
    control: Annotated[bool, typer.Option(help="Also compare with the probe-only control.")] = True,
    parallel: ParallelOption = None,
) -> None:
    """Say whether CSA helps, hurts or makes no difference, from paired runs."""
    from csa_dist.config import load_config

    config = load_config(recipe, overrides or ())  # a typing mistake is answered before torch is loaded
    with announcing_stop():
        verdict = csa_dist.compare(
            config,
            out=out,
            schemes=schemes or (),
            seeds=seeds,
            splits=splits,
            control=control,
            parallel=parallel,
        )
    print(f"{verdict}\n\nSaved in {out}.")
