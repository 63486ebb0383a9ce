"""`csa-dist report`."""

import posixpath

from csa_dist.errors import InputError
from csa_dist.reporting.page import SIGNATURE, Page
from csa_dist.reporting.pages import run_page, study_page
from csa_dist.run import folder as run_folder
from csa_dist.search import folder as study_folder
from csa_dist.storage import Folder, Location


def report(folder: Location, *, out: Location | None = None) -> str:
    """Write one self-contained HTML page about a run, a comparison or a search, and return where it is.

    Args:
        folder: What `train`, `compare` or `tune` wrote: a path or an fsspec URL.
        out: The .html file. By default, report.html in `folder`. It replaces nothing but an earlier report.
    """
    source = Folder.at(folder)
    target = source / "report.html" if out is None else Folder.at(out)
    parent, name = posixpath.split(target.path)
    if not name.lower().endswith((".html", ".htm")):
        raise InputError(f"--out needs a file's name that ends in .html, not {out}.")
    try:
        html = _page(source).html()
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    place = Folder(target.fs, parent)
    try:
        if place.has(name) and SIGNATURE.encode() not in target.fs.head(target.path):
            raise InputError(f"{target} exists and is not a report. Give --out another name.")
        place.write(name, html)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Give --out another place."
        ) from None
    return str(target)


def _page(source: Folder) -> Page:
    if source.has(study_folder.MANIFEST):
        return study_page(study_folder.StudyFolder(str(source)))
    if source.has(run_folder.MANIFEST):
        return run_page(run_folder.RunFolder(str(source)))
    raise InputError(f"{source} is not a folder that `csa-dist train`, `compare` or `tune` wrote.")
