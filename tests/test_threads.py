import time

import pytest

from csa_dist.threads import AT_ONCE, map_at_once


def test_results_keep_their_order():
    assert map_at_once(str, range(50)) == [str(number) for number in range(50)]


def test_none_starts_after_a_failure():
    def fail(number):
        started.append(number)
        time.sleep(0.2 if number == 0 else 0.01)
        raise OSError

    started = []
    with pytest.raises(OSError):
        map_at_once(fail, range(100))
    assert len(started) <= AT_ONCE
