"""S3 that waits out a short outage, gives up on a long one, and says what it was refused.

The waiting is done for each request, through botocore's events, so it covers whatever s3fs sends.
"""

import os
import time
from pathlib import Path
from typing import Any

from aiobotocore.session import AioSession
from botocore.exceptions import ConnectionError as NoConnectionError
from botocore.exceptions import HTTPClientError, NoCredentialsError, PartialCredentialsError, SSLError
from s3fs import S3FileSystem
from s3fs.core import S3_RETRYABLE_ERRORS

from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.threads import map_at_once

PATIENCE_SECONDS = 30
"""From a request's first failure. With the time-outs below, it stays under what other workers wait."""
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
PASSING_CODES = ("RequestTimeout", "OperationAborted", "ConditionalRequestConflict")
PIECE_BYTES = 16 << 20


class PatientS3(S3FileSystem):
    connect_timeout = 4
    read_timeout = 10

    def __init__(self, **options: Any) -> None:
        session = AioSession(profile=options.get("profile"))
        session.register("before-parameter-build.s3", _note_place)
        session.register("needs-retry.s3", _seconds_until_retry)
        session.register("after-call.s3", _explain_refusal)
        session.register("after-call-error.s3", _explain_failure)
        client = {"retries": {"mode": "standard", "total_max_attempts": 1}} | options.get("config_kwargs", {})
        # Other machines write the same folders, so a remembered listing would be stale. With more
        # concurrency, s3fs asks for the size before every read, and does not retry a broken one.
        fixed = {"session": session, "config_kwargs": client, "use_listings_cache": False}
        super().__init__(**options | fixed | {"max_concurrency": 1})

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        (content,) = self.cat_ranges([path], [start], [end], on_error="return")
        if isinstance(content, S3_RETRYABLE_ERRORS):
            raise RunError(
                f"S3 broke off {self.retries} reads of s3://{path} in a row. Run the same command again."
            ) from content
        if isinstance(content, Exception):
            raise content
        return bytes(content)

    def get_file(self, rpath: str, lpath: str) -> None:
        """In pieces, so that a broken connection costs one piece, however many came before."""
        size = self.size(rpath)
        with Path(lpath).open("wb") as file:

            def fetch(start: int) -> None:
                piece = memoryview(self.cat_file(rpath, start, min(start + PIECE_BYTES, size)))
                while piece:  # a short write, on a disk that is nearly full
                    written = os.pwrite(file.fileno(), piece, start)
                    piece, start = piece[written:], start + written

            map_at_once(fetch, range(0, size, PIECE_BYTES))

    def rm(self, path: str, recursive: bool) -> None:
        """One by one, since s3fs drops the refusals in the answer to a bulk delete."""
        map_at_once(self.rm_file, {*(self.find(path) if recursive else ())} - {path})
        self.rm_file(path)

    def exists(self, path: str) -> bool:
        """A policy on `folder/*` lets its holder list the folder, but not ask about the name `folder`."""
        try:
            return bool(super().exists(path))
        except PermissionError:
            return bool(self.ls(path))


def _note_place(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    context["place"] = f"s3://{params.get('Bucket', '')}/{params.get('Key') or params.get('Prefix', '')}"


def _seconds_until_retry(response: Any, caught_exception: Any, request_dict: Any, **_: Any) -> int | None:
    """None for an answer that will not change, such as a refusal."""
    if response:
        status, code = response[0].status_code, response[1].get("Error", {}).get("Code")
        trouble = f"{status} {code}" if status in PASSING_STATUSES or code in PASSING_CODES else None
    else:
        is_network = isinstance(caught_exception, NoConnectionError | HTTPClientError | ConnectionError)
        trouble = caught_exception if is_network and not isinstance(caught_exception, SSLError) else None
    if not trouble:
        return None
    context = request_dict["context"]
    if "deadline" not in context:
        context["deadline"] = time.monotonic() + PATIENCE_SECONDS
        console.print(f"S3 is not answering; trying again for {PATIENCE_SECONDS} s.")
    if time.monotonic() > context["deadline"]:
        raise RunError(f"S3 has not answered for {PATIENCE_SECONDS} s. Run the same command again. {trouble}")
    return 1


def _explain_refusal(parsed: dict[str, Any], model: Any, context: dict[str, Any], **_: Any) -> None:
    """s3fs keeps only an error's message."""
    if error := parsed.get("Error"):
        cause = f"{error.get('Code')}: {(error.get('Message') or '').rstrip('.')}"
        if error.get("Code") in ("400", "403"):  # the answer to a HEAD has no text
            cause += "; the credentials may be wrong, have expired, or lack a permission"
        error["Message"] = f"S3 refused {model.name} on {context['place']} ({cause})"


def _explain_failure(exception: Exception, **_: Any) -> None:
    if isinstance(exception, NoCredentialsError | PartialCredentialsError):
        raise InputError(
            "S3 needs credentials on every machine: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
