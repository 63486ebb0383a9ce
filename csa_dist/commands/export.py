"""`csa-dist export`."""

from functools import partial

from csa_dist.errors import InputError
from csa_dist.exporting.package import EXPORTED, code, weights_file
from csa_dist.graph import ensure_prepared, open_graph
from csa_dist.models import option
from csa_dist.overwriting import check_replaceable
from csa_dist.prediction.trained import Trained
from csa_dist.quoting import quoted
from csa_dist.run.folder import MANIFEST, MODEL
from csa_dist.storage import Folder, Location

WEIGHTS, CODE = "model.safetensors", "model.py"


def export(run: Location, *, out: Location, overwrite: bool = False) -> str:
    """Write a finished model for stock PyG layers, and return the folder's path or URL.

    Args:
        run: The run's folder: a path or an fsspec URL.
        out: A folder for `model.safetensors`, and for a `model.py` that loads it without csa-dist.
        overwrite: Replace those two files, if they are there and differ.
    """
    trained, folder = Trained.read(run), Folder.at(out)
    if trained.config.model.name not in EXPORTED:
        raise InputError(
            f"Only {', '.join(EXPORTED)} can be exported, and this run's model is "
            f"{quoted([trained.config.model.name])}. `csa-dist predict` works with any."
        )
    if trained.own_code:
        raise InputError(f"A run whose task is {quoted(trained.own_code)} cannot be exported.")
    data = trained.training_graph() if option(trained.config.model, "label_share") else None
    graph = open_graph(ensure_prepared(data.source, data.root)) if data else None
    weights = weights_file(
        trained.model(), trained.fitted(), trained.info.task, graph, trained.config.data.split
    )
    contents = {WEIGHTS: weights, CODE: code()}
    if folder.has(MANIFEST):
        raise InputError(f"{folder} is a run, whose own {WEIGHTS} would be lost. Give --out a new folder.")
    for name, content in contents.items():
        check_replaceable(folder / name, partial(_holds, content), overwrite, [Folder.at(run) / MODEL])
    try:
        for name, content in contents.items():
            with (folder / name).streaming() as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    return str(folder)


def _holds(content: bytes, file: Folder) -> bool:
    return bool(file.fs.cat_file(file.path, end=len(content) + 1) == content)
