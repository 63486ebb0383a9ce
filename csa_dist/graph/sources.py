"""From whatever a user calls a source to a prepared graph."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from csa_dist.console import console
from csa_dist.errors import InputError, suggest
from csa_dist.graph.cache import drafted, file_states, key_of, locked
from csa_dist.graph.datasets.catalogue import DATA_SETS, NAMES, Layout, data_set_name, obtain
from csa_dist.graph.datasets.crocodile import read_crocodile
from csa_dist.graph.datasets.geom_gcn import read_geom_gcn
from csa_dist.graph.datasets.planetoid import read_planetoid
from csa_dist.graph.datasets.synthetic import synthetic_graph
from csa_dist.graph.graph import Graph, GraphInfo
from csa_dist.graph.objects.networkx_graph import is_networkx
from csa_dist.graph.objects.pyg_data import read_data
from csa_dist.graph.prepared.manifest import MANIFEST, VERSION, read_manifest
from csa_dist.graph.prepared.opening import open_graph
from csa_dist.graph.prepared.saving import save_graph
from csa_dist.graph.request import Request
from csa_dist.import_paths import is_import_path
from csa_dist.storage import Folder, Location, cache_home

IMPORTERS_VERSION = 4
"""Raise this when an importer or the generator gives other arrays, so that cached graphs are made anew."""


@dataclass(frozen=True)
class _Unprepared:
    name: str
    state: object
    """Changes whenever the graph would."""
    read: Callable[[], Graph]


def ensure_prepared(
    source: Location | Any, root: Location | None = None, like: GraphInfo | None = None
) -> str:
    """The absolute path or URL of `source` as a prepared graph, which is made in the cache if need be.

    Args:
        source: A data set's name, a folder in OGB's raw layout, a prepared graph, a PyG `Data` object, or
            a PyG or OGB data set of one graph.
        root: Where named data sets are found or downloaded to. It may be read-only.
        like: The training graph of a model that is to predict on `source`. An object or a folder in OGB's
            layout takes its classes and direction.
    """
    found = _resolve(source, root, Request(like=like))
    if isinstance(found, Folder):
        read_manifest(found)
        return str(found)
    entry = cache_home() / "graphs" / f"{found.name}-{key_of(VERSION, IMPORTERS_VERSION, found.state)}"
    if not _opens(entry):
        with locked(entry):
            if not _opens(entry):
                console.print(f"Preparing {found.name} in {entry}")
                with drafted(entry) as draft:
                    save_graph(found.read(), draft)
    return str(entry)


def load_source(
    source: Location | Any, root: Location | None = None, request: Request | None = None
) -> Graph:
    """Read a source without keeping a prepared copy."""
    found = _resolve(source, root, request or Request())
    return open_graph(str(found)) if isinstance(found, Folder) else found.read()


def _opens(entry: Path) -> bool:
    try:
        open_graph(entry)
    except InputError:
        return False
    return True


def _resolve(source: Location | Any, root: Location | None, request: Request) -> Folder | _Unprepared:
    if request.like and (
        request.like.encoding or is_import_path(request.like.task)
    ):  # no such source fits it
        request = replace(request, like=None)
    if is_networkx(source):
        raise InputError(
            "Prepare a networkx graph first, and name its label: csa_dist.prepare(graph, label=ATTRIBUTE, "
            "out=FOLDER). For a newer one to predict on, give like=RUN in place of the label."
        )
    if not isinstance(source, str | os.PathLike):
        graph = source if isinstance(source, Graph) else read_data(source, request)
        ids = None if graph.ids is None else graph.ids.to_pylist()
        return _Unprepared("data", (graph.info.model_dump_json(), ids), lambda: graph)
    folder = Folder.at(source)
    name = data_set_name(source)
    path = Path(folder.path)
    # A graph that the user prepared here outranks a name; any other folder, such as a run's, does not.
    if not folder.is_local or (path / MANIFEST).is_file():
        found: Folder | _Unprepared = folder
    elif name == "demo":
        found = _Unprepared(name, None, synthetic_graph)
    elif _is_ogb(path):
        return _from_files("ogb", path.resolve(), path.name, request)
    elif name:
        if DATA_SETS[name].layout == "ogb":
            return _from_files("ogb", obtain(name, root), name, request)
        found = _from_files(DATA_SETS[name].layout, obtain(name, root), name, Request())
    else:
        raise _unknown(os.fspath(source), path)
    for option in ("directed", "task", "drop"):
        if getattr(request, option):
            raise InputError(f"--{option} applies to tables, OGB's layout and Data objects, not to {source}.")
    return found


def _is_ogb(path: Path) -> bool:
    return any((path / "raw").glob("*.csv*")) or (path / "raw/data.npz").is_file()


def _from_files(layout: Layout, folder: Path, name: str, request: Request) -> _Unprepared:
    patterns = ("raw/*", "split/*/*") if layout == "ogb" else ("*",)
    files = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    readers: dict[Layout, Callable[[Path, str], Graph]] = {
        "ogb": partial(_read_ogb, request=request),
        "planetoid": read_planetoid,
        "geom-gcn": read_geom_gcn,
        "actor": partial(read_geom_gcn, word_lists=True),
        "crocodile": read_crocodile,
    }
    like = request.like
    state = (
        file_states(files),
        like and (like.task, like.classes, like.directed, like.derivation.model_dump_json()),
    )
    return _Unprepared(name, state, partial(readers[layout], folder, name))


def _read_ogb(folder: Path, name: str, request: Request) -> Graph:
    from csa_dist.graph.datasets.ogb import read_ogb  # pyarrow is slow to import, and a warm call needs none

    return read_ogb(folder, name, request)


def _unknown(source: str, path: Path) -> InputError:
    if path.is_dir():
        return InputError(
            f"{source} is neither a prepared graph (no {MANIFEST}) nor in OGB's layout (no raw/*.csv.gz)."
        )
    if path.exists():
        return InputError(
            f"{source} is a file, and a source is a name or a folder. "
            "For your own tables, use `csa-dist prepare --nodes FILE --edges FILE --label COLUMN`, "
            "or `csa-dist prepare` with a description file."
        )
    return InputError(
        f"There is no folder or data set '{source}'.{suggest(source, NAMES)}\nThe names are "
        f"{', '.join(NAMES)}."
    )
