import re

import pytest

import csa_dist
from tests.cluster.compose import running_cluster
from tests.cluster.hosts import Network, is_isolated, needs
from tests.cluster.runs import GRAPH, SETTINGS
from tests.cluster.s3 import BUCKET, running_s3


@pytest.fixture(scope="package")
def network(tmp_path_factory):
    needs("ip")
    if not is_isolated():
        pytest.skip("needs a network of its own: run it under scripts/isolated")
    with Network(tmp_path_factory.mktemp("network")) as network:
        yield network


@pytest.fixture(scope="package")
def s3(network):
    needs("weed")
    with running_s3(network) as host:
        yield host


@pytest.fixture(scope="package")
def whole_cluster(network, s3):
    needs("docker-compose")
    with running_cluster(network, s3) as cluster:
        yield cluster


@pytest.fixture
def cluster(whole_cluster):
    """A head, two one-core workers and an S3 server."""
    whole_cluster.restore()
    yield whole_cluster
    whole_cluster.stop_jobs()


@pytest.fixture(scope="package")
def reference(s3, tmp_path_factory):
    """An unbroken run on one local worker. Puts the graph on S3, and so comes before any job."""
    csa_dist.prepare("demo", out=GRAPH, quiet=True)
    out = tmp_path_factory.mktemp("reference")
    csa_dist.train("demo", SETTINGS, out=out)
    return out


@pytest.fixture
def out(request):
    return f"{BUCKET}/runs/{re.sub(r'[^a-z0-9]+', '-', request.node.name.lower())}"
