"""The public data sets known by name: where their files lie under a root, and where they come from."""

import os
import shutil
import zipfile
import zlib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal

from csa_dist.errors import InputError, RunError
from csa_dist.graph.cache import drafted, explaining_full_disk, locked
from csa_dist.storage import Location, cache_home

OGB = "http://snap.stanford.edu/ogb/data/nodeproppred"
PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"
GEOM_GCN = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn"
COMMIT = "f1fc0d14b3b019c562737240d06ec83b07d16a8f"
"""The one from which PyG takes Chameleon and Squirrel."""
WEBKB_COMMIT = "1c4c04f93fa6ada91976cda8d7577eec0e3e5cce"
"""The one that Bodnar et al. (2022) pin, from before Cornell's files were corrected."""

Layout = Literal["ogb", "planetoid", "geom-gcn", "actor", "crocodile"]


@dataclass(frozen=True)
class DataSet:
    layout: Layout
    folder: str
    """Under the root, where OGB's or PyG's own class would keep the files."""
    urls: list[str]
    other_folders: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        """Those that must be present. OGB's come in one archive, and its reader asks for them itself."""
        named = {"ogb": [], "crocodile": ["crocodile.npz"]}
        return named.get(self.layout, [url.rpartition("/")[2] for url in self.urls])


def _ogb(name: str) -> DataSet:
    return DataSet("ogb", f"ogbn_{name}", [f"{OGB}/{name}.zip"], [f"ogbn-{name}", name])


def _split_urls(name: str, commit: str = COMMIT) -> list[str]:
    return [f"{GEOM_GCN}/{commit}/splits/{name}_split_0.6_0.2_{index}.npz" for index in range(10)]


def _planetoid(title: str) -> DataSet:
    name = title.lower()
    parts = ("allx", "ally", "tx", "ty", "x", "y", "graph", "test.index")
    urls = [f"{PLANETOID}/ind.{name}.{part}" for part in parts] + _split_urls(name)
    return DataSet("planetoid", f"{title}/geom-gcn/raw", urls, [f"{name}/geom-gcn/raw"])


def _geom_gcn_urls(name: str, commit: str = COMMIT) -> list[str]:
    files = ("out1_node_feature_label.txt", "out1_graph_edges.txt")
    return [f"{GEOM_GCN}/{commit}/new_data/{name}/{file}" for file in files] + _split_urls(name, commit)


DATA_SETS = {
    "ogbn-products": _ogb("products"),
    "ogbn-arxiv": _ogb("arxiv"),
    "ogbn-papers100m": DataSet(
        "ogb", "ogbn_papers100M", [f"{OGB}/papers100M-bin.zip"], ["ogbn-papers100M", "papers100M-bin"]
    ),
    **{title.lower(): _planetoid(title) for title in ("Cora", "CiteSeer", "PubMed")},
    **{
        name: DataSet("geom-gcn", f"{name}/raw", _geom_gcn_urls(name, WEBKB_COMMIT))
        for name in ("texas", "cornell", "wisconsin")
    },
    **{
        name: DataSet("geom-gcn", f"{name}/geom_gcn/raw", _geom_gcn_urls(name))
        for name in ("chameleon", "squirrel")
    },
    "actor": DataSet("actor", "actor/raw", _geom_gcn_urls("film"), ["Actor/raw"]),
    "crocodile": DataSet("crocodile", "crocodile/raw", []),  # its host is gone
}


NAMES = ("demo", *DATA_SETS)


def data_set_name(source: Location) -> str | None:
    """The name of the data set that `source` spells, in any letter case; None if it spells none."""
    name = os.fspath(source).strip().lower().replace("_", "-")
    return name if name in NAMES else None


def obtain(name: str, root: Location | None) -> Path:
    """The folder of a data set's files. If absent, they are downloaded to `root`, or if need be the cache."""
    data_set = DATA_SETS[name]
    roots = [cache_home() / "downloads"]
    if root is not None:
        if "://" in str(root) or Path(root).is_file():
            raise InputError(f"The data root must be a folder on this machine, which {root} is not.")
        roots.insert(0, Path(root).expanduser().resolve())
    for place in roots:
        for folder in (place / relative for relative in (data_set.folder, *data_set.other_folders)):
            if _is_present(data_set, folder):
                return folder
    if not data_set.urls:
        raise InputError(
            f"{name} can no longer be downloaded. Put the {data_set.files[0]} that PyG's WikipediaNetwork "
            f"once fetched in {roots[0] / data_set.folder}, or name another root with --root or data.root."
        )
    target = next(
        (p / data_set.folder for p in roots if _is_free(p / data_set.folder)), roots[-1] / data_set.folder
    )
    with locked(target):
        if not _is_present(data_set, target):
            _download(data_set, target)
    return target


def _is_present(data_set: DataSet, folder: Path) -> bool:
    if data_set.layout == "ogb":
        return (folder / "raw").is_dir()
    missing = [name for name in data_set.files if not (folder / name).is_file()]
    if 0 < len(missing) < len(data_set.files):
        raise InputError(
            f"{folder / missing[0]} is missing. Restore it, or remove the folder to download it anew."
        )
    return not missing


def _is_free(folder: Path) -> bool:
    """Whether a download may go here: the place is writable and holds nothing of the user's."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        return False
    nearest = next(path for path in folder.parents if path.exists())
    return os.access(nearest, os.W_OK) and bool(
        nearest.stat().st_mode & 0o222
    )  # the superuser has access to all


def _download(data_set: DataSet, target: Path) -> None:
    """What has come waits beside `target`, so that the next command goes on from there."""
    from csa_dist.graph.datasets.download import download

    lines = files(__package__).joinpath("checksums.sha256").read_text().splitlines()
    checksums = {name: sha256 for sha256, name in map(str.split, lines)}
    waiting = target.with_name(f".{target.name}.download")
    waiting.mkdir(exist_ok=True)
    with explaining_full_disk(target.parent):
        paths = [download(url, waiting, checksums.get(url.rpartition("/")[2])) for url in data_set.urls]
    with drafted(target) as draft:
        for path, url in zip(paths, data_set.urls, strict=True):
            if data_set.layout == "ogb":
                _unpack(path, draft, url)
            else:
                path.rename(draft / path.name)
    shutil.rmtree(waiting)


def _unpack(archive: Path, draft: Path, url: str) -> None:
    """Fill `draft` with the contents of the archive's one folder, which has the archive's name."""
    unpacked = draft / ".unpacked"
    try:
        with zipfile.ZipFile(archive) as contents:
            contents.extractall(unpacked)
        for path in list((unpacked / archive.stem).iterdir()):
            path.rename(draft / path.name)
    except (zipfile.BadZipFile, zlib.error, FileNotFoundError) as error:
        archive.unlink()
        raise RunError(
            f"What came from {url} is not OGB's archive ({error}). Run the command again."
        ) from error
    shutil.rmtree(unpacked)
