"""Files that users name for a command to write, and the proof that one may be replaced."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from csa_dist.errors import InputError
from csa_dist.storage import Folder, cache_home


def check_replaceable(
    file: Folder, is_ours: Callable[[Folder], bool], overwrite: bool, inputs: Iterable[Folder] = ()
) -> None:
    """Refuse to lose an input or, without `overwrite`, a file that is not provably ours."""
    try:
        for source in inputs:
            if lies_in(file, source):
                raise InputError(
                    f"{file} would overwrite this command's own input, {source}. Name another file."
                )
        if file.fs.exists(file.path):
            if not file.fs.isfile(file.path):
                raise InputError(f"{file} is a folder or a device. Name a file.")
            if not overwrite and file.fs.size(file.path) and not is_ours(file):
                raise InputError(
                    f"{file} exists, and is not known to be this command's own, unchanged output. "
                    "Use another name, or add --overwrite."
                )
        file.check_writable()
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror or error}.") from None


def lies_in(file: Folder, place: Folder) -> bool:
    """Whether `file` is `place` or is below it, by whatever links."""
    if not (file.is_local and place.is_local):
        return f"{file}/".startswith(f"{place}/")
    path, other = Path(os.path.realpath(file.path)), Path(os.path.realpath(place.path))
    return path.is_relative_to(other) or (path.exists() and other.exists() and path.samefile(other))


def keep_receipt(kind: str, file: Folder) -> None:
    """Note in this machine's cache that these very bytes are ours. Without one, the next run must be told."""
    with suppress(OSError, InputError):
        receipt = _receipts(kind, file) / file.checksum()
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def has_receipt(kind: str, file: Folder) -> bool:
    receipts = _receipts(kind, file)
    return receipts.exists() and (receipts / file.checksum()).exists()


def _receipts(kind: str, file: Folder) -> Path:
    """By size, so that a stranger's file is refused unread."""
    return cache_home() / "written" / f"{kind}-{file.fs.size(file.path)}"
