"""`csa-dist report`."""

import xxhash

from csa_dist.errors import InputError
from csa_dist.overwriting import check_replaceable
from csa_dist.reporting.page import Page
from csa_dist.reporting.pages import run_page, study_page
from csa_dist.run.folder import RunFolder
from csa_dist.search.folder import StudyFolder
from csa_dist.storage import Folder, Location


def report(folder: Location, *, out: Location | None = None, overwrite: bool = False) -> str:
    """Write one self-contained HTML page about a run, a comparison or a search, and return where it is.

    Args:
        folder: What `train`, `compare` or `tune` wrote: a path or an fsspec URL.
        out: The .html file. By default, report.html in `folder`.
        overwrite: Replace a file that is not an earlier report, unchanged.
    """
    source = Folder.at(folder)
    target = source / "report.html" if out is None else Folder.at(out)
    if not target.path.lower().endswith((".html", ".htm")):
        raise InputError(f"--out needs a file's name that ends in .html, not {out}.")
    try:
        html = _page(source).html().encode()
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    check_replaceable(target, _is_sealed, overwrite)
    try:
        with target.streaming() as file:
            file.write(html + _seal(html))
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Give --out another place."
        ) from None
    return str(target)


def _seal(html: bytes) -> bytes:
    """A last line by which any machine can tell that the page is a report, and that nobody has edited it."""
    return f"\n<!-- csa-dist {xxhash.xxh3_128_hexdigest(html)} -->\n".encode()


def _is_sealed(file: Folder) -> bool:
    content = file.fs.cat_file(file.path)
    return bool(content.endswith(_seal(content[: -len(_seal(b""))])))


def _page(source: Folder) -> Page:
    if (study := StudyFolder(str(source))).is_ours():
        return study_page(study)
    if (run := RunFolder(str(source))).is_ours():
        return run_page(run)
    raise InputError(f"{source} is not a folder that `csa-dist train`, `compare` or `tune` wrote.")
