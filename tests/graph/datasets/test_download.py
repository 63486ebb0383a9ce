import random

import pytest

from csa_dist import RunError
from csa_dist.graph.datasets.download import download

CONTENT = random.Random(0).randbytes(1 << 21)


@pytest.fixture
def url(server):
    (server.folder / "file.gz").write_bytes(CONTENT)
    return f"{server.url}/file.gz"


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_where_the_server_can(server, url, tmp_path, ranges):
    server.cuts, server.ranges = True, ranges
    with pytest.raises(RunError, match="Run the command again"):
        download(url, tmp_path, None)
    assert not (tmp_path / "file.gz").exists()
    server.cuts = False
    assert download(url, tmp_path, None).read_bytes() == CONTENT
    assert (max(server.resumed_at, default=0) > 0.8 * len(CONTENT)) == ranges


def test_a_busy_server_is_asked_again_but_a_missing_file_is_not(server, url, tmp_path):
    server.statuses = [503, 404]
    with pytest.raises(RunError, match="404"):
        download(url, tmp_path, None)
    assert server.statuses == [503]
    assert download(url, tmp_path, None).read_bytes() == CONTENT
