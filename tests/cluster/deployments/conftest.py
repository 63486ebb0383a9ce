import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stock():
    """The folder that scripts/stock-deployments has filled."""
    if "CSA_DIST_TEST_STOCK" not in os.environ:
        pytest.skip("run it with `make test-deployments`")
    return Path(os.environ["CSA_DIST_TEST_STOCK"]).resolve()


@pytest.fixture
def boot(network):
    """`network.add`, for hosts that end with the test."""
    earlier = len(network.hosts)
    yield network.add
    for host in network.hosts[earlier:]:
        host.kill()
