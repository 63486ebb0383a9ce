"""`csa_dist.submit`. Its input is a command line, so it lives beside the parser."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import typer

from csa_dist.cli.app import app
from csa_dist.commands.submit import CommandLine, submit_job
from csa_dist.errors import InputError, suggest
from csa_dist.service.jobs import Job
from csa_dist.storage import refuse_secrets

COMMANDS = ("train", "compare", "tune", "prepare", "predict")


def submit(command: Sequence[str], address: str | None = None, follow: bool = True) -> Job:
    """Run a command line, such as ["train", "demo", "--out", "s3://bucket/run"], as a job on a cluster.

    A local recipe or search space is uploaded; every other path must be one that the cluster sees.

    Args:
        address: The Ray dashboard's URL. See `csa_dist.jobs` for the default and the token.
        follow: Print the log until the job ends, and raise if it fails or is stopped. Otherwise return as
            soon as the cluster has checked the job.
    """
    return submit_job(parse(command), address, follow)


def parse(command: Sequence[str]) -> CommandLine:
    """Read a command line without running it."""
    words = [str(word) for word in command]
    for word in words:
        refuse_secrets(word)
    if not words or (name := words[0]) not in COMMANDS:
        hint = suggest(words[0], COMMANDS) if words else ""
        raise InputError(f"submit runs one of {', '.join(COMMANDS)}, given after `--`.{hint}")
    import_module(f"csa_dist.cli.{name}")
    group: Any = typer.main.get_command(app)
    try:
        return CommandLine(words, group.commands[name].make_context(f"csa-dist {name}", words[1:]).params)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors' base
            raise
        raise InputError(f"{name}: {error.format_message()}") from None
