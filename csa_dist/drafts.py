"""A file is written as a hidden draft beside its place, and renamed when it is whole.

The writer holds a lock on its draft, which the system frees when it dies. So a draft that can be locked is
abandoned, whatever its age, and whichever machine wrote it.
"""

import fcntl
import os
import re
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def draft_name(name: str) -> str:
    return f".{name}.{uuid.uuid4().hex}.partial"


def drafted_name(name: str) -> str | None:
    """The name of the file that a draft was to become; None if `name` is no draft's."""
    found = re.fullmatch(r"\.(.+)\.[0-9a-f]{32}\.partial", name)
    return found[1] if found else None


@contextmanager
def replacing(target: Path, like: Path) -> Iterator[BinaryIO]:
    """Write `target` if the block ends well, with the owner and mode of `like`, if that exists."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, file = _new_draft(target, like)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)  # while it is still locked
    finally:
        draft.unlink(missing_ok=True)


def clear_abandoned(paths: Iterable[Path]) -> None:
    """Remove those of `paths` that are the drafts of dead writers."""
    for path in paths:
        if drafted_name(path.name) and path.is_file():
            with suppress(OSError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()


def _new_draft(target: Path, like: Path) -> tuple[Path, BinaryIO]:
    earlier = like.stat() if like.exists() else None
    while True:
        draft = target.with_name(draft_name(target.name))
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if earlier else 0o666)
        with suppress(OSError):  # where there are no locks, no draft is ever cleared
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if draft.exists():  # or it was cleared in the instant before it was locked
            break
        os.close(descriptor)
    if earlier:
        with suppress(OSError):  # not every user may, nor can every file system
            os.fchown(descriptor, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(earlier.st_mode))
    return draft, os.fdopen(descriptor, "wb")
