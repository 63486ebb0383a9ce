"""A Ray inside this process's lifetime, which listens on and contacts loopback alone.

By default Ray probes the route to a public resolver, asks cloud metadata services, joins any cluster left
running, and writes a token into the home folder. Not all of that has a switch, so this module reaches into
Ray; pyproject.toml bounds its version, and tests/service/test_embedded.py checks the outcome.
"""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node

from csa_dist.service.auth import use_token
from csa_dist.service.capacity import this_machine
from csa_dist.service.sweeper import Sweeper

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",  # Train and Tune cannot use workers that were started ahead
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",  # two workers should not get less of a busy machine than one
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
OBJECT_STORE_BYTES = 80 << 20  # Ray's minimum: graphs are memory-mapped, never put into the store
MAX_TEMP_PATH = 24  # Ray adds 80 characters to make socket paths, which hold 107
RENDEZVOUS = "CSA_DIST_RENDEZVOUS"


def rendezvous_folder() -> Path | None:
    """Where the workers of an embedded Ray meet, in place of a TCP port; None on a cluster."""
    return Path(os.environ[RENDEZVOUS]) if RENDEZVOUS in os.environ else None


@contextmanager
def embedded_ray() -> Iterator[None]:
    machine = this_machine()
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < MAX_TEMP_PATH else "/tmp"
    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="csa", dir=parent)
        sweeper = Sweeper(folder)
        stack.callback(sweeper.sweep)
        stack.enter_context(patch.dict(os.environ, ENVIRONMENT | {RENDEZVOUS: folder}))
        stack.enter_context(use_token(secrets.token_hex(32)))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.callback(ray.shutdown)
        stack.callback(sweeper.enlist)
        # The dashboard is what asks the cloud; nothing here needs it, the autoscaler or the log monitor.
        with patch.multiple(Node, start_api_server=_skip, start_monitor=_skip, start_log_monitor=_skip):
            ray.init(
                address="local",
                num_cpus=int(machine["CPU"]),
                num_gpus=int(machine["GPU"]),
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
        sweeper.enlist()
        yield


def _skip(*_args: object, **_kwargs: object) -> None:
    pass
