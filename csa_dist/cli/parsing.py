"""Reading a command line without running it, for `submit`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import typer

from csa_dist.cli.app import app
from csa_dist.errors import InputError


def parse(name: str, arguments: Sequence[str]) -> dict[str, Any]:
    """The command's parameters by name."""
    import_module(f"csa_dist.cli.{name}")
    group: Any = typer.main.get_command(app)
    try:
        return dict(group.commands[name].make_context(f"csa-dist {name}", list(arguments)).params)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors' base
            raise
        raise InputError(f"{name}: {error.format_message()}") from None
