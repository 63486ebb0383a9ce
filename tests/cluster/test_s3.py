import pytest

from csa_dist.claim import claimed
from csa_dist.errors import InputError
from csa_dist.storage import Folder

pytestmark = pytest.mark.ray


def test_two_runs_cannot_hold_one_folder(cluster, out):
    folder = Folder.at(out)
    assert folder.create("once", b"first") and not folder.create("once", b"second")
    with claimed(folder), pytest.raises(InputError, match="Another run is writing"):
        claimed(folder)
    assert folder.names() == ["once"]


@pytest.mark.parametrize("environment", [{"AWS_SECRET_ACCESS_KEY": "wrong"}, {"AWS_ACCESS_KEY_ID": ""}])
def test_bad_credentials_get_one_line(cluster, out, environment):
    status, output = cluster.run("train", "demo", "--out", out, **environment)
    assert status == 2 and output.count("\n") == 1, output
