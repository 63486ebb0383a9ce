import shutil

import pytest

from tests.cluster.compose import running_cluster
from tests.cluster.hosts import is_isolated


@pytest.fixture(scope="package")
def whole_cluster(tmp_path_factory):
    if missing := [tool for tool in ("ip", "weed", "docker-compose") if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")
    if not is_isolated():
        pytest.skip("needs a network of its own: run it under scripts/isolated")
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(whole_cluster):
    """A head, two one-core workers and an S3 server."""
    whole_cluster.restore()
    return whole_cluster
