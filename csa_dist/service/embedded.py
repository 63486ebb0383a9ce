"""A Ray inside this process's lifetime, which listens on and contacts loopback alone.

By default Ray probes the route to a public resolver, asks cloud metadata services, joins any cluster left
running, and writes a token into the home folder. Not all of that has a switch, so this module, and no
other, uses Ray's private parts. tests/service/test_embedded.py checks the outcome.
"""

import logging
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, Config

from csa_dist.console import console
from csa_dist.devices.local import this_machine
from csa_dist.environment import environment
from csa_dist.errors import InputError
from csa_dist.service.capacity import RENDEZVOUS

ENVIRONMENT = {
    "RAY_ADDRESS": None,
    "RAY_API_SERVER_ADDRESS": "no-dashboard://here",  # or Train waits 10 s for one at its end
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",  # Train and Tune cannot use workers that were started ahead
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",  # two workers should not get less of a busy machine than one
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
REPLACED = [
    (ray_constants, "ENABLE_RAY_CLUSTER", False),
    (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    # The dashboard is what asks the cloud; nothing here needs it, the autoscaler or the log monitor.
    *((Node, f"start_{part}", lambda *_, **__: None) for part in ("api_server", "monitor", "log_monitor")),
]
OBJECT_STORE_BYTES = 80 << 20  # Ray's minimum: graphs are memory-mapped, never put into the store
SWEEP = 'read _ || { kill -9 "$@"; rm -rf "$0"; } 2>/dev/null'  # if we are killed, agents linger a minute
MAX_TEMP_PATH = 24  # Ray adds 80 characters to make socket paths, which hold 107


def embed_ray(stack: ExitStack) -> None:
    """It ends with `stack`."""
    machine = this_machine()
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < MAX_TEMP_PATH else "/tmp"
    folder = tempfile.mkdtemp(prefix="csa", dir=parent)
    stack.push(lambda _, error, __: _clear_up(folder, error))
    stack.callback(_reload_token)
    own = {RENDEZVOUS: folder, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    stack.enter_context(environment(ENVIRONMENT | own))
    _reload_token()
    for owner, name, value in REPLACED:
        stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
    stack.callback(ray.shutdown)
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
    raylets = [child for child in psutil.Process().children() if child.name() == "raylet"]
    raylet = max(raylets, key=psutil.Process.create_time)
    agents = [str(agent.pid) for agent in raylet.children()]
    sweeper = subprocess.Popen(["sh", "-c", SWEEP, folder, *agents], stdin=subprocess.PIPE, process_group=0)
    stack.callback(sweeper.communicate, b"\n")
    stack.callback(_shut_down, raylet)


def _shut_down(raylet: psutil.Process) -> None:
    """Ray's own shutdown leaves busy workers to end by themselves."""
    workers = raylet.children() if raylet.is_running() else []
    ray.shutdown()
    for worker in workers:
        with suppress(psutil.Error):
            worker.kill()
    psutil.wait_procs(workers, timeout=1)


def _reload_token() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _clear_up(folder: str, error: BaseException | None) -> None:
    if isinstance(error, Exception) and not isinstance(error, InputError):
        console.print(f"The workers' logs are kept in {folder}/session_latest/logs.")
    else:
        shutil.rmtree(folder, ignore_errors=True)
