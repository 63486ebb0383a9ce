"""Keeping two writers out of one folder.

A local folder takes a file lock, which the system frees when its holder dies. An object store has no locks,
so there the holder keeps rewriting a lease, and a rival watches it: a lease that stands still is abandoned.
No clocks are compared.
"""

import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from csa_dist.console import console
from csa_dist.errors import InputError
from csa_dist.storage import Folder

RENEW_SECONDS = 2.0
ABANDONED_SECONDS = 15.0


class _Taken(InputError):
    pass


def claimed(folder: Folder, wait: bool = False) -> AbstractContextManager[object]:
    """Hold `folder` for a `with` block. If a live process holds it, `wait`, or else raise InputError."""
    try:
        if folder.is_local:
            return file_lock(Path(os.path.realpath(folder.path), ".lock"), folder, wait)
        while wait:
            with suppress(_Taken):  # each try watches the lease for a while
                return _renewing(folder, _take_lease(folder))
        return _renewing(folder, _take_lease(folder))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None


def file_lock(file: Path, guarded: object, wait: bool) -> AbstractContextManager[object]:
    """Take the lock in `file` now, until the end of a `with` block. Messages name what is `guarded`."""
    from filelock import FileLock, Timeout  # slow to import

    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file)
    with suppress(Timeout):
        return lock.acquire(timeout=2 if wait else 0)
    if not wait:
        raise _taken(guarded)
    console.print(f"Waiting for another process that is writing {guarded}")
    return lock.acquire()


def _taken(place: object) -> InputError:
    return _Taken(f"Another run is writing {place}. Wait for it, or use another --out.")


def _leases(folder: Folder) -> list[str]:
    return [name for name in folder.names() if re.fullmatch(r"\.lease-\d{6}", name)]


def _take_lease(folder: Folder) -> str:
    """Leases are numbered, so that of two runs that find one abandoned, one alone can create the next."""
    with suppress(FileNotFoundError):  # a writer that may not delete is refused now, and not hours later
        folder.fs.rm_file(folder.file(".lease"))
    earlier = _leases(folder)
    if earlier and _is_renewed(folder, earlier[-1]):
        raise _taken(folder)
    name = f".lease-{int(earlier[-1][-6:]) + 1 if earlier else 0:06}"
    if not folder.create(name, uuid.uuid4().bytes):
        raise _taken(folder)
    if not set(_leases(folder)) <= {name, *earlier}:  # the holder left while we watched, and a rival came
        folder.remove(name)
        raise _taken(folder)
    for old in earlier:
        folder.remove(old)
    return name


def _is_renewed(folder: Folder, name: str) -> bool:
    with suppress(FileNotFoundError):
        first = folder.read(name)
        console.print(
            f"Watching for up to {ABANDONED_SECONDS:.0f} s whether another run still writes {folder}."
        )
        for _ in range(20):
            time.sleep(ABANDONED_SECONDS / 20)
            if folder.read(name) != first:
                return True
    return False


@contextmanager
def _renewing(folder: Folder, name: str) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(Exception):  # each store has errors of its own, and none may end the renewals
                folder.write(name, uuid.uuid4().bytes)
        with suppress(Exception):
            folder.remove(name)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join(timeout=3)  # if the store is away, the lease is left to go stale
