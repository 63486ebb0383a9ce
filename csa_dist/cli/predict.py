import signal
from typing import Annotated, Any

import typer

import csa_dist
from csa_dist.cli.app import app


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@app.command()
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A finished run's folder or URL.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The table to write: .parquet, .csv or .tsv.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[cluster.KEY=VALUE]...", help="Where to work, such as cluster.workers=4."),
    ] = None,
    graph: Annotated[
        str | None, typer.Option("--graph", metavar="GRAPH", help="A newer graph, prepared with --like RUN.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files other than its own unchanged output.")
    ] = False,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the model's class, if the run names one by its path.")
    ] = False,
    nodes: Annotated[str | None, _option("Nodes (all by default)", "FILE", "A table or list of ids.")] = None,
    ids: Annotated[
        list[str] | None, _option("Nodes (all by default)", "ID", "One id. Repeatable.", "--id")
    ] = None,
    part: Annotated[
        str | None, _option("Nodes (all by default)", "NAME", "train, validation, test or unlabelled.")
    ] = None,
    threshold: Annotated[
        float | None, _option("Deciding", "P", "Say yes above this probability. By default, the run's own.")
    ] = None,
    precision: Annotated[
        float | None, _option("Deciding", "P", "Use the threshold that gave this precision in validation.")
    ] = None,
    probabilities: Annotated[
        bool, _option("Columns", None, "A column for each class. On by default.")
    ] = True,
    embeddings: Annotated[bool, _option("Columns", None, "The last hidden layer.", "--embeddings")] = False,
    exact_text: Annotated[
        bool, _option("Columns", None, "In CSV, leave texts such as =1+1 unescaped.", "--exact-text")
    ] = False,
    explain: Annotated[
        int, _option("Explanations", "K", "Add K most-attended neighbours and attention's causal effect.")
    ] = 0,
    attention: Annotated[
        str | None, _option("Explanations", "FILE", "Write each edge's attention to a second table.")
    ] = None,
    layer: Annotated[
        int | None, _option("Explanations", "N", "One layer's attention, rather than the mean over all.")
    ] = None,
) -> None:
    """Write a trained model's predictions, under your own ids and labels."""
    given = {name: value for name, value in locals().items() if value is not None}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too removes the unfinished files
    csa_dist.predict(**given)
    print(f"Saved in {out}" + f" and {attention}" * bool(attention))
