"""Writing a prepared graph to a folder or URL."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xxhash

from csa_dist.claim import claimed
from csa_dist.drafts import drafted_name
from csa_dist.errors import InputError, RunError
from csa_dist.graph.cache import explaining_full_disk
from csa_dist.graph.graph import Graph
from csa_dist.graph.prepared.manifest import FILE_PATTERN, MANIFEST, Manifest, StoredFile, read_manifest
from csa_dist.storage import Folder, Location

PIECE = 64 << 20


def save_graph(graph: Graph, location: Location, *, overwrite: bool = False) -> str:
    """Write `graph`, manifest last, and return its absolute path or URL.

    The folder must be new, empty, or hold a prepared graph; a different one is replaced only with
    `overwrite`. No other file is touched, and an interrupted save leaves the earlier graph whole.
    Saves to one folder take turns.
    """
    folder = Folder.at(location)
    check_destination(folder)  # before a lock is left there
    contents = dict(_serialised(graph))
    files = {field: _describe(field, pieces) for field, pieces in contents.items()}
    manifest = Manifest(info=graph.info, files=files)
    with claimed(folder, wait=True), explaining_full_disk(folder):
        earlier = check_destination(folder)
        if earlier and not overwrite and _identity(earlier) != _identity(manifest):
            raise InputError(
                f"{folder} already holds a different graph. Choose another --out, or add --overwrite."
            )
        before: dict[str, str] = (
            {field: file.name for field, file in earlier.files.items()} if earlier else {}
        )
        for name in folder.names():
            if re.match(FILE_PATTERN, drafted_name(name) or "") or drafted_name(name) == MANIFEST:
                folder.remove(name)  # under the claim, its writer is dead
        for field, pieces in contents.items():
            _write(folder, files[field].name, pieces, like=before.get(field, MANIFEST))
        folder.write(MANIFEST, manifest.model_dump_json(indent=1))
        for name in set(folder.names()) - {file.name for file in files.values()}:
            if name in before.values() or _is_ours(folder, name):
                folder.remove(name)
    return str(folder)


def check_destination(folder: Folder) -> Manifest | None:
    """Refuse a place that a graph cannot be saved to. Returns the manifest of the graph that is there."""
    try:
        is_file = folder.fs.isfile(folder.path)
        names = [] if is_file else folder.names()
    except Exception as error:  # each file system has errors of its own
        raise InputError(f"Cannot write to {folder}: {error}") from error
    if is_file:
        raise InputError(f"{folder} is a file, and a prepared graph is a folder. Choose another --out.")
    if folder.is_local:
        nearest = next(path for path in (Path(folder.path), *Path(folder.path).parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder.")
    if MANIFEST in names:
        try:
            return read_manifest(folder)
        except InputError as error:
            raise InputError(f"{error}\nIt is left as it is. Choose another --out, or remove it.") from error
    if others := [name for name in names if not name.startswith(".") and not _is_ours(folder, name)]:
        raise InputError(
            f"{folder} holds other files, such as {others[0]}. Give --out a new or empty folder."
        )
    return None


def _is_ours(folder: Folder, name: str) -> bool:
    """Whether a file is an array that a save left behind: such a file's name holds its checksum."""
    try:
        return bool(re.match(FILE_PATTERN, name)) and (folder / name).checksum()[:16] in name
    except FileNotFoundError:  # a rival save has just removed it
        return True


def _identity(manifest: Manifest) -> tuple[object, ...]:
    return manifest.files.get("ids"), manifest.info.fingerprint, manifest.info.encoding


def _serialised(graph: Graph) -> Iterator[tuple[str, list[memoryview]]]:
    """Each field's file as pieces of memory, without a copy of the arrays."""
    for field, array in graph.arrays().items():
        array = np.ascontiguousarray(array)
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
        data = array.reshape(-1).view(np.uint8).data
        yield field, [header.getbuffer(), *(data[at : at + PIECE] for at in range(0, len(data), PIECE))]
    if graph.ids is not None:
        import pyarrow as pa

        sink = pa.BufferOutputStream()
        batch = pa.RecordBatch.from_arrays([graph.ids], ["id"])
        with pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write(batch)
        yield "ids", [memoryview(sink.getvalue()).cast("B")]


def _describe(field: str, pieces: list[memoryview]) -> StoredFile:
    digest = xxhash.xxh3_128()
    for piece in pieces:
        digest.update(piece)
    name = f"{field}-{digest.hexdigest()[:16]}.{'arrow' if field == 'ids' else 'npy'}"
    return StoredFile(name=name, size=sum(map(len, pieces)), xxh128=digest.hexdigest())


def _write(folder: Folder, name: str, pieces: list[memoryview], like: str) -> None:
    try:
        with folder.writing(name, like) as file:
            for piece in pieces:
                file.write(piece)
    except Exception as error:  # each remote file system has errors of its own
        if folder.is_local:
            raise
        raise RunError(f"Could not write to {folder}: {error!r}") from error
