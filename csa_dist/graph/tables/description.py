"""All that `prepare` was told or worked out about a graph's tables. `--like` applies it, and decides nothing.

It is stored in `GraphInfo.encoding`, and so with the graph and each run. Keys are named as the options are.
"""

from collections.abc import Container, Sized

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from csa_dist.errors import InputError
from csa_dist.graph.graph import GraphInfo
from csa_dist.graph.tables.cells import Style
from csa_dist.graph.tables.edge_columns import EdgeField
from csa_dist.graph.tables.features import Encoder
from csa_dist.graph.tables.labels import Target
from csa_dist.graph.tables.migration import from_version_1
from csa_dist.quoting import quoted

VERSION = 2


class NodeTable(BaseModel):
    id: str | None = None
    """None for a type with no table, whose ids are those that the edges name."""
    encoding: str | None = None
    label: Target | None = None
    features: list[Encoder] = []
    """In the order of the features. With none, features come from the graph's structure."""
    split: list[str] = []
    """The columns that gave the splits."""
    time: str | None = None
    """The column that says when each node came to be, in a split by time."""
    time_style: Style = Style()
    drop: list[str] = []
    """Every other column, whether it was named or left out."""


class EdgeTable(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    from_: str = Field(alias="from")
    to: str
    encoding: str | None = None
    src: str | None = None
    dst: str | None = None
    drop_unknown_edges: bool = False
    despite_doubt: bool = False
    """Whether unknown ends are dropped even if they hint at a wrong column or numbering."""
    per_node: float | None = None
    edge_type: str | None = None
    edge_types: list[str] = []
    edge_weight: str | None = None
    edge_time: str | None = None
    features: list[EdgeField] = []
    drop: list[str] = []


class Description(BaseModel):
    version: int = VERSION
    nodes: dict[str, NodeTable]
    """The labelled type comes first."""
    edges: dict[str, EdgeTable]
    cuts: list[float] = []
    """Of a split by time: where validation begins, and where testing does."""
    told: list[str] = []
    """The options that a newer graph may repeat."""
    is_like: bool = False
    """Whether this graph was itself prepared like another, of whose nodes it may lack some."""

    @property
    def labelled(self) -> NodeTable:
        """The nodes that are predicted."""
        return next(iter(self.nodes.values()))

    @property
    def target(self) -> Target:
        return next(table.label for table in self.nodes.values() if table.label)

    def forget_unread(self, read: Container[str]) -> None:
        """A newer graph needs no edge column that gave no feature, except for the times."""
        for name, table in self.edges.items():
            unread = [
                f
                for f in table.features
                if prefix_of(name, self.edges) + f.column not in read and f.role != "edge_time"
            ]
            table.features = [field for field in table.features if field not in unread]
            table.drop += [field.column for field in unread]

    def stored(self) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True)


def prefix_of(name: str, tables: Sized) -> str:
    """What goes before the names of a table's columns."""
    return f"{name}." if len(tables) > 1 else ""


def description_of(info: GraphInfo) -> Description | None:
    """None if the graph came from no tables."""
    if info.encoding is None:
        return None
    if (version := info.encoding.get("version")) not in (1, VERSION):
        raise InputError(
            f"The graph {info.name!r} was prepared by another version of csa-dist. Upgrade csa-dist."
        )
    try:
        return Description.model_validate(from_version_1(info) if version == 1 else info.encoding)
    except (ValidationError, LookupError, TypeError) as error:
        raise InputError(
            f"The description of the tables of {info.name!r} is damaged: {error!s:.300}"
        ) from error


def tables_difference(trained: GraphInfo, other: GraphInfo) -> str | None:
    """How the other graph's tables would mean something else to a model of the trained one, if at all."""
    ours, theirs = description_of(trained), description_of(other)
    if not ours or not theirs:
        return "only one of it and the training graph was prepared from tables" if ours or theirs else None
    then, now = _meanings(ours), _meanings(theirs)
    if columns := sorted(column for _, column in then.keys() ^ now.keys()):
        return f"it and the training graph differ in the columns {quoted(columns)}"
    if list(then.items()) != list(now.items()):
        return "its columns were scaled or encoded in another way than the training graph's"
    for name, edges in ours.edges.items():
        if name not in theirs.edges or edges.edge_types != theirs.edges[name].edge_types:
            return "its edges are of other types than the training graph's"
        backwards = theirs.edges[name].dst, theirs.edges[name].src
        if (
            (trained.directed or trained.derivation.oriented)
            and edges.src
            and (edges.src, edges.dst) == backwards
        ):
            return f"its edges run from {edges.dst!r} to {edges.src!r}, and in training the other way"
    return None


def _meanings(description: Description) -> dict[tuple[str, str], object]:
    encoders = ((name, encoder) for name, table in description.nodes.items() for encoder in table.features)
    return {(name, e.column): e.model_dump(exclude={"style", "profile", "model"}) for name, e in encoders}
