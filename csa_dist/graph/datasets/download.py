"""Downloads that go on where they broke off, in this command or the next."""

import hashlib
import io
import shutil
from pathlib import Path
from typing import Any

import requests
import smart_open
import urllib3
from rich.progress import wrap_file
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from csa_dist.console import console
from csa_dist.errors import RunError

SILENCE_SECONDS = 60
ATTEMPTS, FIRST_PAUSE_SECONDS = 5, 1.0
NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


def download(url: str, folder: Path, sha256: str | None) -> Path:
    """The whole file, in `folder`. The caller holds that folder, and keeps it until all is there."""
    target = folder / url.rpartition("/")[2]
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_PAUSE_SECONDS),
        reraise=True,
    )
    try:
        if not target.exists():
            retrying(_fetch_rest, url, target)
    except NETWORK_ERRORS as error:
        raise _failure(url, error) from error
    with target.open("rb") as file:
        if sha256 and hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            target.unlink()
            raise _failure(url, "what came does not match its checksum")
    return target


def _fetch_rest(url: str, target: Path) -> None:
    options: dict[str, Any] = {"compression": "disable", "transport_params": {"timeout": SILENCE_SECONDS}}
    with smart_open.open(url, "rb", **options) as source:
        size = source.content_length
        # The size is in the name, so that a file that has changed is not joined to the start of the old one.
        start = target.with_name(f".{target.name}.{size}.partial")
        with start.open("ab") as file:
            try:
                source.seek(file.tell())
            except io.UnsupportedOperation:  # this server sends only whole files
                file.truncate(0)
                source.seek(0)
            left = max(size - source.tell(), 0)
            with wrap_file(source, left, description=f"Downloading {target.name}", console=console) as shown:
                shutil.copyfileobj(shown, file)
    start.rename(target)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, NETWORK_ERRORS)


def _failure(url: str, cause: object) -> RunError:
    return RunError(
        f"Could not download {url}: {cause}.\n"
        "Run the command again, or fetch the files yourself and name their folder with --root or data.root."
    )
