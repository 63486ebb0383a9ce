"""`csa-dist export`."""

import json
from functools import partial
from importlib.resources import files

from safetensors.torch import save

from csa_dist.errors import InputError
from csa_dist.exporting.weights import EXPORTS, stock_description, stock_weights
from csa_dist.overwriting import check_replaceable
from csa_dist.prediction.trained import Trained
from csa_dist.quoting import quoted
from csa_dist.run.folder import MANIFEST, MODEL
from csa_dist.storage import Folder, Location

WEIGHTS, CODE = "model.safetensors", "model.py"


def export(run: Location, *, out: Location, overwrite: bool = False) -> str:
    """Write a finished GAT, GATv2 or UniMP for stock PyG layers, and return the folder's path or URL.

    Args:
        run: The run's folder: a path or an fsspec URL.
        out: A folder for `model.safetensors`, and for a `model.py` that loads it without csa-dist.
        overwrite: Replace those two files, if they are there and differ.
    """
    trained, folder = Trained.read(run), Folder.at(out)
    if trained.config.model.name not in EXPORTS:
        raise InputError(
            f"Only {', '.join(EXPORTS)} can be exported, and this run's model is "
            f"{quoted([trained.config.model.name])}. `csa-dist predict` works with any."
        )
    if trained.own_code:
        raise InputError(f"A run whose task is {quoted(trained.own_code)} cannot be exported.")
    model = trained.model()
    description = json.dumps(stock_description(model, trained.info.classes))
    weights = {name: tensor.detach().contiguous() for name, tensor in stock_weights(model).items()}
    contents = {
        WEIGHTS: save(weights, {"csa_dist": description}),
        CODE: files("csa_dist.exporting").joinpath("stock_model.py").read_bytes(),
    }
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
