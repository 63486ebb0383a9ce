"""The `csa-dist` command. Each module here adds commands that are thin calls of `csa_dist`'s functions.

Nothing heavy is imported before a command runs, so that help and typing mistakes are answered at once.
"""

import pkgutil
import sys
from importlib import import_module

from csa_dist.cli.app import app
from csa_dist.errors import InputError, RunError


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="csa-dist")
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
