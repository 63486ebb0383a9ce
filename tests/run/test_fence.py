import pytest

from csa_dist.devices.group import Group
from csa_dist.errors import RunError
from csa_dist.run.fence import Fence
from csa_dist.storage import Folder


def test_an_earlier_writer_stops_once_a_later_one_begins(tmp_path):
    earlier = Fence(Folder.at(tmp_path), Group())
    earlier.check()
    Fence(Folder.at(tmp_path), Group()).check()
    with pytest.raises(RunError, match="taken over"):
        earlier.check()
