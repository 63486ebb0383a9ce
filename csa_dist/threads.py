"""Many requests to a disk or a store at once, since each mostly waits."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

AT_ONCE = 8


def map_at_once(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """None starts after one has failed, or each round of them would wait out the same outage again."""
    failed = threading.Event()

    def unless_failed(item: Any) -> Any:
        try:
            return None if failed.is_set() else function(item)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(unless_failed, items))
