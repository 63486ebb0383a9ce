"""S3 that waits out a short outage, and gives up on a long one in plain words."""

import asyncio
import errno
import time
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from botocore.exceptions import ConnectionError as NoConnectionError
from botocore.exceptions import NoCredentialsError, PartialCredentialsError
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem
from s3fs.core import S3_RETRYABLE_ERRORS

from csa_dist.console import console
from csa_dist.errors import InputError, RunError

PATIENCE_SECONDS = 30
"""Counted from the first failure. With the time-outs below, it stays under what other workers wait."""

Call = Callable[..., Awaitable[Any]]


def _is_passing(error: Exception) -> bool:
    is_server_fault = isinstance(error, OSError) and error.errno in (errno.EBUSY, errno.EIO, errno.EREMOTEIO)
    return is_server_fault or isinstance(error, (NoConnectionError, ConnectionError, *S3_RETRYABLE_ERRORS))


def _patient(call: Call) -> Call:
    @wraps(call)
    async def retrying(*args: Any, **kwargs: Any) -> Any:
        deadline = None
        while True:
            try:
                return await call(*args, **kwargs)
            except (NoCredentialsError, PartialCredentialsError):
                raise InputError(
                    "S3 needs credentials on every machine: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                ) from None
            except Exception as error:
                if not _is_passing(error):
                    raise
                if deadline is None:
                    deadline = time.monotonic() + PATIENCE_SECONDS
                    console.print(f"S3 is not answering; trying again for {PATIENCE_SECONDS} s.")
                if time.monotonic() > deadline:
                    raise RunError(
                        f"S3 has not answered for {PATIENCE_SECONDS} s ({error}). Run the same command again."
                    ) from error
            await asyncio.sleep(1)

    return retrying


class PatientS3(S3FileSystem):
    # One layer of retries: s3fs's and botocore's own multiply into minutes.
    retries = 1
    connect_timeout = 4
    read_timeout = 10

    def __init__(self, **options: Any) -> None:
        client = {"retries": {"total_max_attempts": 1}} | options.pop("config_kwargs", {})
        # Other machines write the same folders, so a remembered listing would be stale.
        super().__init__(**options | {"config_kwargs": client, "use_listings_cache": False})

    _call_s3 = _patient(S3FileSystem._call_s3)
    _cat_file = _patient(S3FileSystem._cat_file)
    _get_file = _patient(S3FileSystem._get_file)
    _lsdir = _patient(S3FileSystem._lsdir)
    call_s3 = sync_wrapper(_call_s3)
