"""The one way to get a Ray: the caller's own, a cluster's, or an embedded one."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError

from csa_dist.environment import environment
from csa_dist.errors import InputError
from csa_dist.service.capacity import in_job
from csa_dist.service.embedded import embed_ray

CONNECT_SECONDS = 4


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Connect to the cluster at `address`, or else to the one that this job runs in, or else embed a Ray.

    A Ray that is connected already, by the caller or an outer `connect`, is used and left as it is.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(environment({"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}))
        on_terminate = signal.getsignal(signal.SIGTERM)
        if address is None and not in_job():
            embed_ray(stack)
        else:
            stack.callback(ray.shutdown)
            _join("auto" if in_job() or address is None else address)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray has put its own in place
        yield


def _join(address: str) -> None:
    if address != "auto":
        _check_reachable(address)
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)  # until it has connected, Ray's C++ logs to the terminal
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except AuthenticationError:
        raise InputError(
            f"The cluster at {address} needs its token: set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH."
        ) from None
    except ConnectionError:
        raise InputError(
            f"Cannot join a Ray cluster at {address}. cluster.address works on one of the cluster's own "
            "machines; from elsewhere, use `csa-dist submit`."
        ) from None
    except RuntimeError as error:
        if "Version mismatch" not in str(error):
            raise
        raise InputError(f"{' '.join(str(error).split())} Install the same versions on both.") from None
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _check_reachable(address: str) -> None:
    """Ray itself goes on trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(
            "cluster.address should be `auto` or the head's HOST:PORT, such as 10.0.0.1:6379. "
            "To reach a cluster by its dashboard's URL, use `csa-dist submit --address URL`."
        )
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {host}:{port} ({error.strerror or error}).") from None
