"""Having a cluster's autoscaler add the machines that a job lacks.

No public interface of Ray gives an autoscaler's limits. So the demand is made, and `ray status` tells
whether any machine is on its way.
"""

import math
import re
import shutil
import subprocess
import sysconfig
import time
from contextlib import ExitStack

import ray

from csa_dist.config.schema import ClusterConfig
from csa_dist.console import console
from csa_dist.errors import RunError
from csa_dist.service.capacity import QUEUE_SECONDS, Resources
from csa_dist.service.nodes import live_nodes

DECISION_SECONDS = 20  # an autoscaler looks every 5 s, and shows what it did the time after
FIXED = re.compile(r"node_[0-9a-f]{56}")  # a node's type, where there is no autoscaler


def grown(cluster: ClusterConfig, runs: int) -> list[Resources]:
    """The machines, with room for so many `runs` at once, or else for one, if it can be had."""
    workers, device = cluster.workers or 1, cluster.device
    if device == "cuda" or (device == "auto" and (_total("GPU") or _total("CPU") < workers)):
        any(_reach("GPU", count) for count in sorted({workers * runs, workers}, reverse=True))
    if device == "cpu" or (device == "auto" and not _total("GPU")):
        cores = workers * runs * (cluster.threads or 1)
        any(_reach("CPU", count) for count in sorted({cores, workers}, reverse=True))
    return list(live_nodes().values())


def _total(resource: str) -> float:
    return sum(node.get(resource, 0) for node in live_nodes().values())


def _reach(resource: str, count: int) -> bool:
    began, asked = time.monotonic(), 0
    with ExitStack() as demand:
        while (missing := count - _total(resource)) > 0:
            if len(set(FIXED.findall(status := _status()))) >= len(live_nodes()):
                return False
            if not asked:
                console.print(f"Asking the cluster's autoscaler for {count} {resource}(s).")
            # What other jobs hold counts too, as this one can wait for it.
            size = math.ceil(missing + ray.available_resources().get(resource, 0))
            if size != asked or "(no pending nodes)" not in status:
                hopeful = time.monotonic()
            if size != asked:
                demand.close()
                group, asked = ray.util.placement_group([{resource: 1}] * size), size
                demand.callback(ray.util.remove_placement_group, group)
            if time.monotonic() - hopeful > DECISION_SECONDS:
                console.print("It cannot give so many. `ray status` may say why.")
                return False
            if time.monotonic() - began > QUEUE_SECONDS:
                raise RunError("The cluster's new machines have not come. See `ray status`.")
            time.sleep(2)
    return True


def _status() -> str:
    program = shutil.which("ray", path=sysconfig.get_path("scripts")) or "ray"
    command = [program, "status", "--address", ray.get_runtime_context().gcs_address]
    return subprocess.run(command, capture_output=True, text=True).stdout
