from typing import Annotated

import typer

import csa_dist
from csa_dist.cli.app import app
from csa_dist.cli.submit import AddressOption

jobs = typer.Typer(no_args_is_help=True, help="List, watch and stop the jobs on a Ray cluster.")
app.add_typer(jobs, name="jobs")

JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="The id that `submit` gave.")]


@jobs.command("list")
def list_jobs(address: AddressOption = None) -> None:
    """List the jobs, oldest first."""
    found = csa_dist.jobs(address).list()
    width = max((len(job.id) for job in found), default=0)
    print(f"{'JOB':{width}}  {'STATUS':9}  {'STARTED':19}  COMMAND")
    for job in found:
        print(f"{job.id:{width}}  {job.status:9}  {job.started or ''!s:19}  {job.command}")


@jobs.command()
def status(job: JobArgument, address: AddressOption = None) -> None:
    """Print a job's state. Exits with 1 if it failed or was stopped."""
    found = csa_dist.jobs(address).status(job)
    print(f"failed: {found.message}" if found.status == "failed" else found.status)
    raise typer.Exit(int(found.status in ("failed", "stopped")))


@jobs.command()
def logs(
    job: JobArgument,
    address: AddressOption = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
) -> None:
    """Print a job's log."""
    if follow:
        csa_dist.jobs(address).follow(job)
    else:
        print(csa_dist.jobs(address).logs(job), end="")


@jobs.command()
def stop(job: JobArgument, address: AddressOption = None) -> None:
    """Stop a job. Submitting the same command again resumes it."""
    print(csa_dist.jobs(address).stop(job).status)
