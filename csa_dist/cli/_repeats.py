"""An option that takes one value would otherwise keep the last, and drop the others unsaid."""

from itertools import takewhile
from typing import Any

from typer.core import TyperGroup

from csa_dist.errors import InputError


class RefusingRepeats(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        _, command, arguments = resolved = super().resolve_command(ctx, args)
        given = [argument.partition("=")[0] for argument in takewhile("--".__ne__, arguments)]
        for option in command.params if command else ():
            takes_one = not (option.multiple or getattr(option, "is_flag", True))
            if takes_one and (count := sum(map(given.count, option.opts))) > 1:
                raise InputError(f"{option.opts[0]} is given {count} times, and takes one value.")
        return resolved
