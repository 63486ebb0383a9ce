"""Entries of this machine's cache, which many processes may want at once and any may die making."""

import errno
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import xxhash

from csa_dist.claim import file_lock
from csa_dist.errors import InputError, RunError


def key_of(*facts: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(facts).encode())


def file_states(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """What changes whenever a file does. The change time gives away an edit that kept size and mtime."""
    return [(str(path), (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in paths]


def locked(entry: Path) -> AbstractContextManager[object]:
    """Wait for an entry, and hold it against other processes."""
    try:
        return file_lock(entry.with_name(f".{entry.name}.lock"), entry, wait=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {entry.parent}: {error.strerror}. Set CSA_DIST_CACHE to a writable folder."
        ) from error


@contextmanager
def drafted(entry: Path) -> Iterator[Path]:
    """An empty folder that becomes `entry` if the block ends well. The caller holds the entry's lock."""
    draft = entry.with_name(f".{entry.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with explaining_full_disk(entry.parent):
            draft.mkdir()
            yield draft
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def explaining_full_disk(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"No space is left in {place} ({error.strerror}). Free some, or use another disk: "
            "CSA_DIST_CACHE moves the cache."
        ) from error
