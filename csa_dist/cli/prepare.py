from typing import Annotated, Any

import typer

import csa_dist
from csa_dist.cli.app import app


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@app.command()
def prepare(
    out: Annotated[str, typer.Option(metavar="GRAPH", help="The folder or URL to write.")],
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]",
            help="A data set's name, a description (.yaml), a folder in OGB's layout, or a prepared graph.",
        ),
    ] = None,
    root: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where named data sets are found or downloaded to.")
    ] = None,
    directed: Annotated[bool, typer.Option("--directed", help="Do not add each edge's inverse.")] = False,
    float16: Annotated[bool, typer.Option("--float16", help="Store node features in 16 bits.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another graph at --out.")] = False,
    nodes: Annotated[
        list[str] | None,
        _option("Tables", "FILE", "The node table: CSV, Parquet, JSON Lines, Excel or a folder. Repeatable."),
    ] = None,
    edges: Annotated[
        list[str] | None, _option("Tables", "FILE", "The edge list, in any of those forms. Repeatable.")
    ] = None,
    like: Annotated[
        str | None, _option("Tables", "GRAPH_OR_RUN", "Read the tables as a training graph's, to predict.")
    ] = None,
    accept_change: Annotated[
        list[str] | None, _option("Tables", "COLUMN", "With --like, accept its gross change. Repeatable.")
    ] = None,
    decimal: Annotated[
        str | None, _option("Tables", "MARK", "The decimal mark, where 1,234 is ambiguous.")
    ] = None,
    date_order: Annotated[
        str | None, _option("Tables", "ORDER", "dmy or mdy, where 01/02/2024 is ambiguous.")
    ] = None,
    encoding: Annotated[
        str | None, _option("Tables", "NAME", "The text files' encoding, if not UTF-8.")
    ] = None,
    id: Annotated[
        str | None, _option("Columns", "COLUMN", "The nodes' ids. By default id, or else the first.")
    ] = None,
    drop: Annotated[list[str] | None, _option("Columns", "COLUMN", "Leave a column out. Repeatable.")] = None,
    categorical: Annotated[
        list[str] | None, _option("Columns", "COLUMN", "Read a column as categories. Repeatable.")
    ] = None,
    text: Annotated[
        list[str] | None, _option("Columns", "COLUMN", "Read a column as free text. Repeatable.")
    ] = None,
    text_model: Annotated[
        str | None, _option("Columns", "NAME", "Embed free text with this sentence-transformers model.")
    ] = None,
    label: Annotated[
        list[str] | None,
        _option("Labels", "COLUMN", "What to predict. Repeat for several 0/1 columns or amounts."),
    ] = None,
    task: Annotated[
        str | None, _option("Labels", "KIND", "classification or regression, where numbers could be either.")
    ] = None,
    unlabelled: Annotated[
        list[str] | None, _option("Labels", "VALUE", "A value that marks no label, such as -1. Repeatable.")
    ] = None,
    positive: Annotated[str | None, _option("Labels", "VALUE", "The positive one of two classes.")] = None,
    label_separator: Annotated[
        str | None, _option("Labels", "TEXT", "What separates a node's several labels, or none.")
    ] = None,
    keep_label_case: Annotated[
        bool, _option("Labels", None, "Keep labels apart that differ only in case.", "--keep-label-case")
    ] = False,
    src: Annotated[str | None, _option("Edges", "COLUMN", "Where edges start, by name or place.")] = None,
    dst: Annotated[str | None, _option("Edges", "COLUMN", "Where edges end, by name or place.")] = None,
    edge_type: Annotated[str | None, _option("Edges", "COLUMN", "Each edge's type.")] = None,
    edge_weight: Annotated[str | None, _option("Edges", "COLUMN", "Each edge's weight.")] = None,
    edge_time: Annotated[
        str | None, _option("Edges", "COLUMN", "Each edge's time. A split by time then hides later edges.")
    ] = None,
    keep_direction: Annotated[
        bool,
        _option("Edges", None, "Keep direction as a column, however edges are listed.", "--keep-direction"),
    ] = False,
    drop_unknown_edges: Annotated[
        bool, _option("Edges", None, "Drop edges to nodes that are not in the table.", "--drop-unknown-edges")
    ] = False,
    split: Annotated[
        list[str] | None,
        _option("Splits", "COLUMN", "A column of train, validation and test, or of dates. Repeatable."),
    ] = None,
    split_at: Annotated[
        list[str] | None, _option("Splits", "DATE", "Twice: where validation begins, and where testing does.")
    ] = None,
    splits: Annotated[
        list[str] | None,
        _option(
            "Splits", "FILE", "A table of ids and such columns, or three of 0/1: train, validation, test."
        ),
    ] = None,
    seed: Annotated[
        int | None, _option("Splits", "N", "The seed of the split drawn when none is given.")
    ] = None,
) -> None:
    """Turn a data set, or your own tables of nodes and edges, into a prepared graph."""
    given = {name: value for name, value in locals().items() if value is not None}
    location = csa_dist.prepare(**given, quiet=True)

    from csa_dist.graph import describe, read_info

    print(f"{describe(read_info(location))}\nPrepared {location}")
