"""docker/compose.yaml brought up on namespace hosts, with its own commands, environment and volumes."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.cluster.client import Client

DOCKER = Path(__file__).parents[2] / "docker"
ENTRYPOINT = DOCKER / "entrypoint.sh"
IN_A_CONTAINER = {
    "CSA_DIST_CONTAINER": "1",
    "AWS_ACCESS_KEY_ID": "nodes",
}  # a key that is limited to prefixes


def resolved_compose(*overrides):
    files = [part for name in ("compose.yaml", *overrides) for part in ("-f", DOCKER / name)]
    return json.loads(subprocess.check_output(["docker-compose", *files, "config", "--format", "json"]))


class Cluster(Client):
    def __init__(self, network, s3):
        self.network, self.s3 = network, s3
        self._services = resolved_compose()["services"]
        self._numbers = count(1)
        self.shared = network.folder / "volumes/shared"
        self.head = self._start("head", "head")
        self._wait_until_healthy(self.head)
        self.workers = []
        self.restore()
        super().__init__(self.head, (network.folder / "volumes/token/auth_token").read_text().strip())

    def _start(self, service_name, name):
        service = self._services[service_name]
        volumes = {
            volume["target"]: self.network.folder
            / (f"volumes/{volume['source']}" if "source" in volume else f"{name}/cache")
            for volume in service["volumes"]
        }
        environment = {key: value for key, value in service["environment"].items() if value is not None}
        host = self.network.add(name, environment | IN_A_CONTAINER, volumes)
        host.start(ENTRYPOINT, *service["command"])
        return host

    def _wait_until_healthy(self, host):
        service = self._services["head" if host is self.head else "worker"]
        host.wait_until(lambda: host.run(ENTRYPOINT, *service["healthcheck"]["test"][2:]).returncode == 0)

    def restore(self):
        """Replace dead workers, as compose's restart policy does, and wait until all are healthy."""
        self.workers = [host for host in self.workers if host.is_up]
        while len(self.workers) < self._services["worker"]["deploy"]["replicas"]:
            self.workers.append(self._start("worker", f"worker-{next(self._numbers)}"))
        for host in self.workers:
            self._wait_until_healthy(host)

    def restart_head(self):
        self.head.reboot()
        self.head.start(ENTRYPOINT, *self._services["head"]["command"])
        self._wait_until_healthy(self.head)


@contextmanager
def _small_disk(folder):
    """A file system that a test can fill."""
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "shared", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def running_cluster(network, s3):
    with _small_disk(network.folder / "volumes/shared"):
        yield Cluster(network, s3)
