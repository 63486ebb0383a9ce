import re
import shutil

import pytest

import csa_dist
from tests.cluster.compose import running_cluster
from tests.cluster.hosts import is_isolated
from tests.cluster.runs import GRAPH, SETTINGS
from tests.cluster.s3 import BUCKET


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
    yield whole_cluster
    whole_cluster.stop_jobs()


@pytest.fixture(scope="package")
def reference(whole_cluster, tmp_path_factory):
    """An unbroken run on one local worker. Puts the graph on S3, and so comes before any job."""
    csa_dist.prepare("demo", out=GRAPH, quiet=True)
    out = tmp_path_factory.mktemp("reference")
    csa_dist.train("demo", SETTINGS, out=out)
    return out


@pytest.fixture
def out(request):
    return f"{BUCKET}/runs/{re.sub(r'[^a-z0-9]+', '-', request.node.name.lower())}"
