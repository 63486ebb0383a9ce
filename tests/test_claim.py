from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from csa_dist import claim
from csa_dist.claim import claimed
from csa_dist.errors import InputError
from csa_dist.storage import Folder
from tests.waiting import wait_for


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setattr(claim, "RENEW_SECONDS", 0.02)
    monkeypatch.setattr(claim, "ABANDONED_SECONDS", 1.0)
    return Folder.at(f"memory://{tmp_path.name}")


def test_a_held_folder_is_refused_until_it_is_freed(tmp_path, remote):
    for folder in (Folder.at(tmp_path / "run"), remote):
        with claimed(folder), pytest.raises(InputError, match="Another run is writing"):
            claimed(folder)
        with claimed(folder):
            pass
    assert remote.names() == []


def test_one_of_many_rivals_takes_over_an_abandoned_lease(remote):
    remote.write(".lease-000004", b"from a killed run")
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:

        def wins(_):
            with suppress(InputError):
                stack.enter_context(claimed(remote))
                return True
            return False

        assert sum(pool.map(wins, range(4))) == 1
        assert len(remote.names()) == 1


def test_renewals_go_on_after_any_error_of_the_store(remote, monkeypatch):
    class StoresOwnError(Exception):
        pass

    def fail(*_, **__):
        failures.append(1)
        raise StoresOwnError

    failures = []
    with claimed(remote):
        with monkeypatch.context() as broken:
            broken.setattr(type(remote.fs), "pipe_file", fail)
            wait_for(lambda: failures)
        with pytest.raises(InputError, match="Another run is writing"):
            claimed(remote)
