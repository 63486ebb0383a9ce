"""`csa-dist predict`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.config import Config, Overrides, flatten, load_config
from csa_dist.config.schema import ClusterConfig, DataConfig
from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.graph import Graph, Part, ensure_prepared, node_ids, open_graph
from csa_dist.graph.ids import rows_of
from csa_dist.graph.tables.description import description_of
from csa_dist.inference.fitted import Fitted
from csa_dist.models import option
from csa_dist.overwriting import lies_in
from csa_dist.prediction.files import TableFile, looks_like_formula
from csa_dist.prediction.predictor import embedding_layer
from csa_dist.prediction.targets import choose_targets
from csa_dist.prediction.trained import Trained
from csa_dist.prediction.writing import Request, write_predictions
from csa_dist.quoting import quoted
from csa_dist.run.folder import MODEL
from csa_dist.run.graph_source import GraphSource
from csa_dist.service.launch import Launcher
from csa_dist.storage import Folder, Location
from csa_dist.training.derived_graph import check_derivable

MAX_EXPLAINED = 100


def predict(
    run: Location,
    overrides: Overrides = (),
    *,
    out: Location | None = None,
    graph: Location | Any = None,
    nodes: Location | Any = None,
    ids: Sequence[str | int] | Any = None,
    part: str | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    probabilities: bool = True,
    embeddings: bool = False,
    explain: int = 0,
    attention: Location | None = None,
    layer: int | None = None,
    exact_text: bool = False,
    trust_code: bool = False,
    overwrite: bool = False,
) -> pa.Table | None:
    """Predict with a finished run. The table is streamed to `out` or, without one, returned.

    Args:
        run: The run's folder: a path or an fsspec URL.
        overrides: `cluster.*` keys, such as `{"cluster.workers": 4}`. Those of the run are not used.
        out: A file that ends in .parquet, .csv or .tsv.
        graph: Another graph than the run's: one prepared `like` the run, or else any source of the same kind.
        nodes: A file, Arrow table or data frame with the ids to predict. By default all nodes are.
        ids: The same, as a list.
        part: The same, as `train`, `validation`, `test` or `unlabelled`.
        threshold: Predict a yes-or-no label above this probability, in place of the run's own threshold.
        precision: Or above the lowest one that gave this precision on the validation nodes.
        probabilities: Add a column for each class.
        embeddings: Add the last hidden layer's output.
        explain: Add this many most-attended neighbours, and the causal effect of attention.
        attention: A second file, for the attention on each edge into the predicted nodes.
        layer: Report the attention of this layer, counted from 1, rather than the mean over all.
        exact_text: In CSV, do not put an apostrophe before texts that a spreadsheet would run.
        trust_code: Import the model's class, where the run names one by its import path.
        overwrite: Replace files that are not known to be earlier predictions, unchanged.

    Raises:
        InputError: Before any work, if the run, the graph, the nodes or the files will not do.
        RunError: If the work cannot go on. No file is left half written.
    """
    cluster, trained = _cluster(overrides), Trained.read(run)
    layers = _explained_layers(trained.config, explain, attention, layer)
    if trained.own_code and not trust_code:
        raise InputError(
            f"This run uses the Python class {quoted(trained.own_code)}, and importing it "
            "runs its module. If you trust that code, add --trust-code."
        )
    out_file, attention_file = _files(trained, out, attention, exact_text)
    files = [file for file in (out_file, attention_file) if file]
    inputs = [Folder.at(run) / MODEL, *([Folder.at(nodes)] if isinstance(nodes, str | PathLike) else [])]
    for file in files:
        file.check_replaceable(overwrite, inputs)
    fitted, launcher = _deciding(trained.fitted(), threshold, precision), Launcher(cluster)
    opened, source = _open(trained, graph)
    model = trained.model()
    if embeddings:
        embedding_layer(model)
    split = trained.config.data.split if trained.config.data.split < len(opened.splits) else 0
    targets = choose_targets(opened, split, nodes, ids, part)
    shown = _carried_labels(trained, opened, split)
    request = Request(
        trained,
        fitted,
        cluster,
        split,
        targets,
        out_file,
        attention_file,
        probabilities,
        embeddings,
        explain,
        layers,
        shown,
    )
    console.print(f"Predicting {len(targets):,} node(s) of {quoted([opened.info.name])}.")
    if rule := fitted.task.rule():
        console.print(f"{rule}.")
    _note_escapes(request, opened)
    with launcher, _explaining_storage():
        launcher.check(source, [file.location for file in files], are_files=True)
        table = launcher.run(partial(write_predictions, request), opened, source)
    for file in files:
        file.keep_receipt()
    return table


def _cluster(overrides: Overrides) -> ClusterConfig:
    config = load_config({}, overrides)
    for key in flatten(config.model_dump(exclude_unset=True)):
        if not key.startswith("cluster."):
            hint = " Name another graph with --graph." * (key == "data.source")
            raise InputError(f"{key} was settled in training: predict takes only cluster.* keys.{hint}")
    return config.cluster


def _deciding(fitted: Fitted, threshold: float | None, precision: float | None) -> Fitted:
    given = [value for value in (threshold, precision) if value is not None]
    if len(given) > 1 or not all(0 < value <= 1 for value in given):
        raise InputError("Give one of --threshold and --precision, as a number above 0 and up to 1.")
    return replace(fitted, task=fitted.task.deciding_by(threshold, precision)) if given else fitted


def _explained_layers(
    config: Config, explain: int, attention: Location | None, layer: int | None
) -> list[int]:
    if not 0 <= explain <= MAX_EXPLAINED:
        raise InputError(
            f"--explain takes up to {MAX_EXPLAINED} neighbours. --attention FILE gives them all."
        )
    if layer is None:
        return list(range(config.model.layers))
    if not explain and attention is None:
        raise InputError("--layer applies only with --explain or --attention.")
    if not 1 <= layer <= config.model.layers:
        raise InputError(f"--layer is {layer}, but the model has layers 1 to {config.model.layers}.")
    return [layer - 1]


def _files(
    trained: Trained, out: Location | None, attention: Location | None, exact_text: bool
) -> list[TableFile | None]:
    separator = (tables.target.separator if (tables := description_of(trained.info)) else None) or ";"
    files = [
        None if place is None else TableFile.at(kind, place, exact_text, separator)
        for kind, place in (("predictions", out), ("attention", attention))
    ]
    if out and attention and lies_in(Folder.at(out), Folder.at(attention)):
        raise InputError("--out and --attention are two tables, and need two files.")
    return files


def _open(trained: Trained, graph: Location | Any) -> tuple[Graph, GraphSource]:
    if graph is None:
        data = trained.training_graph()
        if data is None:
            raise InputError(
                f"The run's graph cannot be taken from {trained.graph_location!r:.300}: "
                "it is gone, changed, or on storage that only you should name. Give a graph with --graph."
            )
    else:
        data = DataConfig(source=ensure_prepared(graph, like=trained.info))
    location = ensure_prepared(data.source, data.root)
    opened = open_graph(location)
    trained.check_fits(opened.info)
    check_derivable(trained.config, opened, trained.is_of(opened))
    return opened, GraphSource.of(data, location, opened)


def _carried_labels(trained: Trained, graph: Graph, split: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A model with label input needs the training labels. A newer graph that lacks some gets them by id."""
    marked, tables = graph.nodes_in(Part.TRAIN, split), description_of(graph.info)
    if not option(trained.config.model, "label_share") or (len(marked) and not (tables and tables.is_like)):
        return None
    if graph.ids is None:
        raise InputError("This model takes training labels as input. Give the graph its y and train_mask.")
    data = trained.training_graph()
    if data is None and len(marked):
        return None
    if data is None:
        raise InputError(
            "This model takes training labels as input, and the training graph is gone. Prepare the newer "
            "graph with a split column that marks the nodes whose labels may be shown as `train`."
        )
    old = open_graph(ensure_prepared(data.source, data.root))
    known = old.nodes_in(Part.TRAIN, trained.config.data.split)
    rows = rows_of(node_ids(old, kind := old.info.target_type).take(known), node_ids(graph, kind))
    console.print(f"The model is shown the labels of {np.count_nonzero(rows >= 0):,} of its training nodes.")
    lacks = (rows >= 0) & ~np.isin(rows, marked)
    return np.append(marked, rows[lacks]), np.concatenate([graph.labels[marked], old.labels[known[lacks]]])


def _note_escapes(request: Request, graph: Graph) -> None:
    if any(file and file.separator and not file.exact_text for file in (request.out, request.attention)):
        texts = node_ids(graph).take(request.targets), pa.array(graph.info.classes)
        if risky := [
            text for each in texts for text in each.filter(looks_like_formula(each))[:1].to_pylist()
        ]:
            console.print(
                f"Texts such as {quoted(risky[:1])} get an apostrophe in front, so that a spreadsheet "
                "does not run them. Parquet or --exact-text leaves them as they are."
            )


@contextmanager
def _explaining_storage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"The predictions could not be written: {error.strerror or error}.") from error
