"""Downloads that appear whole or not at all."""

import http.client
import urllib.request
from pathlib import Path

from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from csa_dist.console import console
from csa_dist.errors import RunError

SILENCE_SECONDS = 60
PIECE = 1 << 20


def download(url: str, target: Path) -> None:
    """Copy `url` to `target`, which the caller keeps in a draft folder until all is there."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with target.open("wb") as file, Progress(*columns, TimeRemainingColumn(), console=console) as progress:
        try:
            response = urllib.request.urlopen(url, timeout=SILENCE_SECONDS)
        except (OSError, http.client.HTTPException) as error:
            raise _failure(url, error) from error
        with response:
            expected = response.length
            task = progress.add_task(f"Downloading {target.name}", total=expected)
            while True:
                try:
                    piece = response.read(PIECE)
                except (OSError, http.client.HTTPException) as error:
                    raise _failure(url, error) from error
                if not piece:
                    break
                file.write(piece)
                progress.advance(task, len(piece))
        if expected is not None and file.tell() != expected:
            raise _failure(url, f"the connection was cut after {file.tell():,} of {expected:,} bytes")


def _failure(url: str, cause: object) -> RunError:
    return RunError(
        f"Could not download {url}: {cause}.\n"
        "Run the command again, or fetch the files yourself and name their folder with --root or data.root."
    )
