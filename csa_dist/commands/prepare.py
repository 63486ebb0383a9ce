"""`csa-dist prepare`: turn a source, or a user's own tables, into a prepared graph."""

import posixpath
from collections.abc import Sequence
from typing import Any

from csa_dist.console import console
from csa_dist.errors import InputError
from csa_dist.graph import Graph, describe, open_graph, save_graph
from csa_dist.graph.build import with_float16
from csa_dist.graph.objects.networkx_graph import is_networkx, tables_of
from csa_dist.graph.prepared.saving import check_destination
from csa_dist.graph.request import Request
from csa_dist.graph.sources import load_source
from csa_dist.graph.tables.like import Like
from csa_dist.graph.tables.options import TableOptions, flag
from csa_dist.graph.tables.plan import Plan, is_description, read_plan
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
    task: str | None = None,
    id: str | None = None,
    src: str | None = None,
    dst: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    text_model: Location | None = None,
    directed: bool = False,
    keep_direction: bool = False,
    edge_type: str | None = None,
    edge_weight: str | None = None,
    edge_time: str | None = None,
    drop_unknown_edges: bool = False,
    unlabelled: str | int | Sequence[str | int] = (),
    positive: str | int | None = None,
    label_separator: str | None = None,
    keep_label_case: bool = False,
    split: str | Sequence[str] = (),
    split_at: Sequence[Any] = (),
    splits: Location | Any | Sequence[Location | Any] = (),
    seed: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    float16: bool = False,
    like: Location | None = None,
    accept_change: str | Sequence[str] = (),
    overwrite: bool = False,
    quiet: bool = False,
) -> str:
    """Write a prepared graph to `out`, a folder or URL, and return its absolute path or URL.

    Give either `source`, or `nodes` and `edges` with `label` or `like`. The other arguments are the
    command's options, which docs/tables.md explains.

    Args:
        source: A data set's name, a folder in OGB's raw layout, a prepared graph, a PyG `Data` or
            `HeteroData` object, a networkx graph, or a description of several tables: a YAML file, or its
            keys as a dictionary.
        root: Where named data sets are found or downloaded to. It may be read-only.
        nodes: The node table: a file, a folder of parts, an Arrow table or a data frame; or a list of these.
        edges: The edge list, in any of those forms.
        label: The column to predict, or several columns of 0 and 1 or of amounts.
        like: A prepared graph or a run, whose tables were read as these are to be, so that its model fits.
        overwrite: Replace a different prepared graph at `out`.
        quiet: Do not print what was understood.
    """
    options = TableOptions.of(locals())
    if not str(out).strip():
        raise InputError("--out needs a folder or URL.")
    folder = Folder.at(out)
    check_destination(folder)
    has_tables = nodes is not None or edges is not None
    if has_tables == (source is not None) or (has_tables and not all(map(_is_given, (nodes, edges)))):
        raise InputError("Give either a SOURCE, such as cora, or both --nodes and --edges.")
    if has_tables or is_networkx(source) or is_description(source):
        if root is not None:
            raise InputError("--root applies only to a named data set, and not to tables.")
        trained = None if like is None else _like(like, folder)
        if is_networkx(source):
            nodes, edges = tables_of(source, trained.info.directed if trained else options.directed)
        plan = read_plan(source, options) if nodes is None else Plan.of_options(options, nodes, edges)
        graph, float16 = read_tables(plan, trained, posixpath.basename(folder.path)), plan.shared.float16
    else:
        graph, float16 = _from_source(source, root, options, like), options.float16
    if float16 and not graph.info.float16:
        graph = with_float16(graph)
    location = save_graph(graph, out, overwrite=overwrite)
    if not quiet:
        console.print(describe(graph.info))
    return location


def _from_source(source: Any, root: Location | None, options: TableOptions, like: Location | None) -> Graph:
    for name in [*options.given(), *["like"] * (like is not None)]:
        if name not in ("directed", "task", "drop", "float16"):
            raise InputError(f"{flag(name)} applies only with --nodes and --edges, or a description file.")
    return load_source(source, root, Request(options.directed, options.task, tuple(options.drop)))


def _like(location: Location, out: Folder) -> Like:
    folder = Folder.at(location)
    is_run = folder.has(GRAPH)
    found = find_graph(folder) if is_run else str(folder)
    graph = None if found is None else open_graph(found)
    like = Like(graph_info(folder) if graph is None else graph.info, graph, is_run)
    if found == str(out) and like.has_all_nodes:
        raise InputError(f"{out} is the training graph, which --like needs every time. Choose another --out.")
    return like


def _is_given(tables: Any) -> bool:
    return tables is not None and not (isinstance(tables, list | tuple) and not tables)
