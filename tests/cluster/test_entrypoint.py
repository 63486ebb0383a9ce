"""What the other tests' hosts do not show. Each of them has a long TMPDIR, and a name for 127.0.1.1."""

import pytest

from tests.cluster.compose import ENTRYPOINT
from tests.cluster.hosts import SUBNET

pytestmark = [pytest.mark.ray, pytest.mark.slow]


def test_a_cluster_sends_nothing_to_other_machines_and_a_wrong_token_ends_a_worker(network):
    access = {"RAY_AUTH_TOKEN": "token-of-the-test"}
    head, worker = network.add("first", access), network.add("second", access | {"HEAD_HOST": "first"})
    try:
        for host, role in ((head, "head"), (worker, "worker")):
            # A dead end, on which any packet for elsewhere leaves its address among the neighbours.
            host.run("ip", "route", "add", "default", "dev", "eth0").check_returncode()
            host.start(ENTRYPOINT, role)
            host.wait_until(lambda host=host: host.run(ENTRYPOINT, "health").returncode == 0)
        for host in (head, worker):
            neighbours = host.run("ip", "-4", "neighbour", "show", "nud", "all").stdout.splitlines()
            outside = [line for line in neighbours if not line.startswith((SUBNET, "0.0.0.0"))]
            assert neighbours and not outside

        worker.reboot()
        assert worker.run("env", "RAY_AUTH_TOKEN=wrong", ENTRYPOINT, "worker").returncode == 1
    finally:
        head.kill()
        worker.kill()
