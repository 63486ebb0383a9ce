from typing import Annotated

import typer

import csa_dist
from csa_dist.cli.app import app

AddressOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="The Ray dashboard. By default RAY_API_SERVER_ADDRESS, or else http://127.0.0.1:8265.",
    ),
]
CommandArgument = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="train, compare, tune, prepare or predict.")
]


@app.command(context_settings={"allow_interspersed_args": False})
def submit(
    command: CommandArgument,
    address: AddressOption = None,
    follow: Annotated[bool, typer.Option(help="Show the log until the job ends. Ctrl-C detaches.")] = True,
) -> None:
    """Run a command as a job on a Ray cluster."""
    job = csa_dist.submit(command, address=address, follow=follow)
    if not follow:
        print(job.id)


@app.command(hidden=True)
def run_job(command: CommandArgument, client: Annotated[str, typer.Option()]) -> None:
    """What `submit` starts on the cluster."""
    from csa_dist.cli._submitting import parse
    from csa_dist.commands.submit import accepted

    with accepted(parse(command), client):
        app(command, prog_name="csa-dist")
