"""Stops workers that were given up for lost, but live on, from writing over their successors."""

import secrets

from csa_dist.devices.group import Group
from csa_dist.errors import RunError
from csa_dist.storage import Folder

FILE = ".writer"


class FencedOut(RunError):
    pass


class Fence:
    def __init__(self, run: Folder, group: Group) -> None:
        """Make `group` the run's writer. Every worker calls this."""
        token = secrets.token_hex(16) if group.leads else None
        if token:
            run.write(FILE, token)
        self._run, self._token = run, group.first(token)

    def check(self) -> None:
        try:
            writer = self._run.read(FILE).decode()
        except FileNotFoundError:
            raise FencedOut(f"{self._run} was removed, or is not the same folder on every machine.") from None
        if writer != self._token:
            raise FencedOut(f"Another run has taken over {self._run}, so this one stops.")
