"""A table that is derived from a graph, made once for each machine where it is large."""

import shutil
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import xxhash

from csa_dist.graph.cache import drafted, key_of, locked
from csa_dist.graph.graph import Graph
from csa_dist.storage import cache_home
from csa_dist.version import __version__

MOST_KEPT = 3
"""A split by time needs as many. Removing an older one does no harm to a run that has mapped it."""


def kept_table(
    graph: Graph, recipe: bytes, make: Callable[[], tuple[str, np.ndarray]]
) -> tuple[str, np.ndarray]:
    """`make` gives a text and a table that follow from the graph and `recipe` alone. The table is mapped."""
    digest = xxhash.xxh3_128(recipe)
    for array in graph.arrays().values():
        digest.update(np.ascontiguousarray(array).reshape(-1).data)
    folder = cache_home() / "summaries"
    entry = folder / key_of(__version__, digest.hexdigest())

    def read() -> tuple[str, np.ndarray]:
        return (entry / "text.json").read_text(), np.load(entry / "table.npy", mmap_mode="r")

    with locked(folder):
        with suppress(OSError, ValueError):
            return read()
        text, table = make()
        folder.mkdir(exist_ok=True)
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[MOST_KEPT - 1 :]:
            shutil.rmtree(old, ignore_errors=True)
        with drafted(entry) as draft:
            (draft / "text.json").write_text(text)
            np.save(draft / "table.npy", table)
        return read()
