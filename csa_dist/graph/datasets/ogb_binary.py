"""The arrays of OGB's binary layout, which ogbn-papers100M has: raw/data.npz and raw/node-label.npz."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.scratch import scratch_array

DATA, LABELS = "data.npz", "node-label.npz"
CELLS_AT_ONCE = 1 << 22


def names_in(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Copy or download it again.") from error


def read_array(path: Path, name: str, dtype: type) -> np.ndarray:
    """A piece at a time, since NumPy cannot map an archive's member, and it may be larger than memory."""
    if name not in names_in(path):
        raise InputError(f"{path} has no array {name}. OGB's layout needs it.")
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as stream:
            return _streamed(stream, archive.getinfo(f"{name}.npy").file_size, dtype)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"{name} in {path} is damaged, or not what OGB's layout has: {error}.") from error


def _streamed(stream: IO[bytes], size: int, dtype: type) -> np.ndarray:
    version = np.lib.format.read_magic(stream)
    read_header = (
        np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    )
    shape, is_by_column, stored = read_header(stream)
    is_whole = np.dtype(dtype).kind == "i"
    if stored.kind not in ("iu" if is_whole else "biuf") or math.prod(shape) * stored.itemsize > size:
        raise ValueError(f"it claims {list(shape)} of {stored}")
    flat = scratch_array((math.prod(shape),), dtype)
    for start in range(0, len(flat), CELLS_AT_ONCE):
        piece = flat[start : start + CELLS_AT_ONCE]
        values = np.frombuffer(stream.read(len(piece) * stored.itemsize), stored, len(piece))
        with np.errstate(over="ignore"):
            piece[:] = values
        if is_whole and (piece != values).any():
            raise ValueError("it holds a number that is too large")
    return flat.reshape(shape, order="F" if is_by_column else "C")
