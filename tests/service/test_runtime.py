import socket

import pytest

from csa_dist.errors import InputError
from csa_dist.service.runtime import connect


@pytest.mark.parametrize("address", ["http://127.0.0.1:8265", "ray://127.0.0.1:10001", "head"])
def test_an_address_of_the_wrong_kind_is_explained(address):
    with pytest.raises(InputError, match="HOST:PORT"), connect(address):
        pass


def test_an_address_where_nothing_listens_is_explained():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="No Ray cluster answers"), connect(address):
            pass
