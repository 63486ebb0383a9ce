"""All that was decided about a graph's tables, kept in `GraphInfo.encoding` and reused by `--like`."""

from pydantic import BaseModel, ValidationError

from csa_dist.errors import InputError
from csa_dist.graph.graph import GraphInfo
from csa_dist.graph.prepared.manifest import read_info
from csa_dist.graph.tables.encoders import Encoder
from csa_dist.graph.tables.labels import Target
from csa_dist.storage import Folder, Location

VERSION = 1
RUN_GRAPH_FILE = "graph.json"


class Encoding(BaseModel):
    version: int = VERSION
    id_column: str
    target: Target
    features: list[Encoder]
    """In the order of the features. With none, features come from the graph's structure."""
    edge_type_column: str | None = None
    edge_types: list[str] = []
    edge_weight_column: str | None = None


def read_encoding(location: Location) -> tuple[GraphInfo, Encoding]:
    """The encoding of a prepared graph, or of the graph that a run was trained on."""
    folder = Folder.at(location)
    try:
        is_run = folder.has(RUN_GRAPH_FILE)
        info = GraphInfo.model_validate_json(folder.read(RUN_GRAPH_FILE)) if is_run else read_info(location)
        if info.encoding is None:
            raise InputError(
                f"--like needs a graph that was prepared from tables, and {info.name!r} was not."
            )
        if info.encoding.get("version") != VERSION:
            raise InputError(f"{location} was prepared by another version of csa-dist. Upgrade csa-dist.")
        return info, Encoding.model_validate(info.encoding)
    except ValidationError as error:
        raise InputError(
            f"The description of the graph in {location} is damaged: {error.errors()[0]['msg']}."
        ) from error
