"""The encoding that release 0.1.0 stored, as today's description."""

import ast
import re
from typing import Any

import numpy as np
import pyarrow as pa

from csa_dist.graph.graph import GraphInfo
from csa_dist.graph.tables import cells

_TEXT = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def from_version_1(info: GraphInfo) -> dict[str, Any]:
    """The ends and the dropping of edges were recorded only in the notes, and the styles of cells nowhere."""
    old, notes = info.encoding or {}, "\n".join(info.notes)
    has_dropped = bool(re.search("(?m)not in the node table.*: dropped them.$", notes))
    edges = {
        "from": "node",
        "to": "node",
        "drop_unknown_edges": has_dropped,
        "despite_doubt": has_dropped,
        "edge_type": old["edge_type_column"],
        "edge_types": old["edge_types"],
        "edge_weight": old["edge_weight_column"],
    }
    if ends := re.search(f"(?m)^Edges run from column {_TEXT} to {_TEXT}", notes):
        edges["src"], edges["dst"] = map(ast.literal_eval, ends.groups())
    features = [_encoder(encoder, info.num_nodes) for encoder in old["features"]]
    nodes = {"id": old["id_column"], "label": old["target"], "features": features}
    is_like = not any(training for training, _, _ in info.split_sizes)
    return {"version": 1, "nodes": {"node": nodes}, "edges": {"edge": edges}, "is_like": is_like}


def _encoder(old: dict[str, Any], rows: int) -> dict[str, Any]:
    """With the profile that follows from the scaling. Shares that were not counted are generous bounds."""
    profile: dict[str, Any] = {"rows": rows, "shares": {"void": 0}}
    if old["kind"] == "category":
        profile["shares"] |= {"unlisted": 0} if old["distinct"] == len(old["values"]) else {}
        return old | {"profile": profile, "values": cells.without_point(pa.array(old["values"])).to_pylist()}
    profile["shares"] |= {"far": 0, "larger": 0.25, "smaller": 0.3}
    if old["kind"] == "embedding":
        size = old["deviation"] * len(old["mean"]) ** 0.5
        return old | {"profile": profile | {"high": 4 * size, "size": size}}
    profile["shares"] |= {} if old["flags_empty"] else {"empty": 0}
    bounds, size = old["mean"] + old["deviation"] * np.array([-4, 4]), np.hypot(old["mean"], old["deviation"])
    if old["unit"] is not None:
        bounds = old["centre"] + old["unit"] * np.sinh(bounds.clip(-100, 100))
        size = max(abs(old["centre"]), old["unit"])
    return old | {"profile": profile | {"low": bounds[0], "high": bounds[1], "size": size}}
