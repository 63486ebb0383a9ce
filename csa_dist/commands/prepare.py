"""`csa-dist prepare`: turn a source, or a user's own tables, into a prepared graph."""

import posixpath
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from csa_dist.console import console
from csa_dist.errors import InputError
from csa_dist.graph import describe, open_graph, save_graph
from csa_dist.graph.objects.networkx_graph import is_networkx, tables_of
from csa_dist.graph.prepared.saving import check_destination
from csa_dist.graph.sources import load_source
from csa_dist.graph.tables.like import Like
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.reader import read_tables
from csa_dist.run.training_graph import GRAPH, find_graph, graph_info
from csa_dist.storage import Folder, Location


def prepare(
    source: Location | Any = None,
    *,
    out: Location,
    root: Location | None = None,
    nodes: Location | Any = None,
    edges: Location | Any = None,
    label: str | Sequence[str] = (),
    id: str | None = None,
    src: str | None = None,
    dst: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    directed: bool = False,
    edge_type: str | None = None,
    edge_weight: str | None = None,
    drop_unknown_edges: bool = False,
    unlabelled: str | int | Sequence[str | int] = (),
    positive: str | int | None = None,
    label_separator: str | None = None,
    keep_label_case: bool = False,
    split: str | Sequence[str] = (),
    splits: Location | Any | Sequence[Location | Any] = (),
    seed: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    like: Location | None = None,
    accept_change: str | Sequence[str] = (),
    overwrite: bool = False,
    quiet: bool = False,
) -> str:
    """Write a prepared graph to `out`, a folder or URL, and return its absolute path or URL.

    Give either `source`, or `nodes` and `edges` with `label` or `like`. The other arguments are the
    command's options, which docs/tables.md explains.

    Args:
        source: A data set's name, a folder in OGB's raw layout, a prepared graph, or a PyG `Data` object.
        root: Where named data sets are found or downloaded to. It may be read-only.
        nodes: The node table: a file, a folder of parts, an Arrow table or a data frame; or a list of these.
        edges: The edge list, in any of those forms.
        label: The column to predict, or several columns of 0 and 1.
        like: A prepared graph or a run, whose tables were read as these are to be, so that its model fits.
        overwrite: Replace a different prepared graph at `out`.
        quiet: Do not print what was understood.
    """
    options = TableOptions(
        label=_texts(label),
        id=id,
        src=src,
        dst=dst,
        drop=_texts(drop),
        categorical=_texts(categorical),
        directed=directed,
        edge_type=edge_type,
        edge_weight=edge_weight,
        drop_unknown_edges=drop_unknown_edges,
        unlabelled=_texts(unlabelled),
        positive=None if positive is None else str(positive),
        label_separator=label_separator,
        keep_label_case=keep_label_case,
        split=_texts(split),
        splits=_several(splits),
        seed=seed,
        decimal=decimal,
        date_order=date_order,
        encoding=encoding,
        accept_change=_texts(accept_change),
    )
    if not str(out).strip():
        raise InputError("--out needs a folder or URL.")
    folder = Folder.at(out)
    check_destination(folder)
    has_tables = nodes is not None or edges is not None
    if source is not None and not has_tables and not is_networkx(source):
        given = [f.name for f in fields(options) if getattr(options, f.name) != f.default]
        for name in (name for name in given + ["like"] * (like is not None) if name != "directed"):
            raise InputError(f"--{name.replace('_', '-')} applies only with --nodes and --edges.")
        graph = load_source(source, root, directed)
    elif not has_tables if is_networkx(source) else source is None and _several(nodes) and _several(edges):
        if root is not None:
            raise InputError("--root applies only to a named data set, and not to tables.")
        if options.accept_change and like is None:
            raise InputError("--accept-change applies only with --like.")
        trained = None if like is None else _like(like, folder)
        if source is not None:
            nodes, edges = tables_of(source, trained.info.directed if trained else directed)
        graph = read_tables(
            _several(nodes), _several(edges), options, trained, posixpath.basename(folder.path)
        )
    else:
        raise InputError("Give either a SOURCE, such as cora, or both --nodes and --edges.")
    location = save_graph(graph, out, overwrite=overwrite)
    if not quiet:
        console.print(describe(graph.info))
    return location


def _like(location: Location, out: Folder) -> Like:
    folder = Folder.at(location)
    is_run = folder.has(GRAPH)
    found = find_graph(folder) if is_run else str(folder)
    graph = None if found is None else open_graph(found)
    like = Like(graph_info(folder) if graph is None else graph.info, graph, is_run)
    if found == str(out) and like.has_all_nodes:
        raise InputError(f"{out} is the training graph, which --like needs every time. Choose another --out.")
    return like


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else () if value is None else (value,)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(value)))
