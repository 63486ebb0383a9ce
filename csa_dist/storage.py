"""Folders on a local disk or at any fsspec URL, whose files appear whole or not at all."""

import os
import posixpath
import uuid
from dataclasses import dataclass
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from csa_dist.errors import InputError

Location = str | os.PathLike[str]


def cache_home() -> Path:
    """Where this machine keeps downloads and prepared graphs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "csa-dist"
    return Path(os.environ.get("CSA_DIST_CACHE") or default).absolute()


@dataclass(frozen=True)
class Folder:
    fs: AbstractFileSystem
    path: str

    @classmethod
    def at(cls, location: Location) -> "Folder":
        try:
            fs, path = url_to_fs(os.fspath(location))
        except (ValueError, ImportError) as error:
            raise InputError(f"Cannot use {location}: {error}") from error
        return cls(fs, path.rstrip("/") or "/")

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def __str__(self) -> str:
        """An absolute path or URL, which means the same in every process."""
        return self.path if self.is_local else str(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.fs, self.file(name))

    def file(self, name: str) -> str:
        return posixpath.join(self.path, name)

    def names(self) -> list[str]:
        """The files and folders directly inside; none if the folder does not exist."""
        self.fs.invalidate_cache()
        try:
            entries = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        return sorted(posixpath.basename(entry.rstrip("/")) for entry in entries)

    def has(self, name: str) -> bool:
        self.fs.invalidate_cache()
        return bool(self.fs.exists(self.file(name)))

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(self.file(name)))

    def write(self, name: str, content: bytes | str) -> None:
        data = content.encode() if isinstance(content, str) else content
        if not self.is_local:
            self.fs.pipe_file(self.file(name), data)
            return
        target = Path(self.file(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def append(self, name: str, line: str) -> None:
        """Add a line to an existing file. Object stores cannot append, so there it is written anew."""
        if self.is_local:
            with Path(self.file(name)).open("a", encoding="utf-8") as file:
                file.write(line)
        else:
            self.write(name, self.read(name) + line.encode())

    def remove(self, name: str) -> None:
        if self.has(name):
            self.fs.rm(self.file(name), recursive=True)
