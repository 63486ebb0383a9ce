"""A small graph as a user would bring it: two tables, awkward ids, and labels of every kind."""

import numpy as np
import pyarrow as pa

import csa_dist

ODD_IDS = [
    "007",
    "7",
    "NA",
    "9007199254740993",
    "2301.10",
    "Zoë",
    "=1+1",
    "<b>x</b>",
    'a,"b"',
    "-5",
    "@me",
    "'=2",
]
SMALL = {
    "model.width": 4,
    "model.heads": 2,
    "train.epochs": 30,
    "csa.scheme": "identity",
    "train.learning_rate": 0.03,
}


def tables(count=300, seed=0):
    """Neighbours mostly share a `kind`, and the features tell it too. The last three nodes have no edges."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=count)
    ids = np.array([*ODD_IDS, *(f"n{n}" for n in range(len(ODD_IDS), count))])
    ends = rng.integers(count - 3, size=(2, 8 * count))
    ends = ends[:, (kind[ends[0]] == kind[ends[1]]) | (rng.random(8 * count) < 0.1)]
    ends = np.unique(np.sort(ends, 0), axis=1)  # each pair once, so that no direction or count shows
    nodes = {
        "id": ids,
        "age": 40 + 12 * kind + rng.normal(0, 6, count),
        "views": np.exp(8 + 3 * (kind == 1) + rng.normal(size=count)).round(),
        "kind": np.array(["=SUM(1)", "ok", "<i>fraud</i>"])[kind],
    }
    return pa.table(nodes), pa.table({"from": ids[ends[0]], "to": ids[ends[1]]})


def trained(folder, nodes, edges, label="kind", overrides=None, **options):
    graph = csa_dist.prepare(
        nodes=nodes, edges=edges, label=label, out=folder / "graph", quiet=True, **options
    )
    result = csa_dist.train(
        "default", {"data.source": graph, **SMALL, **(overrides or {})}, out=folder / "run"
    )
    return folder / "run", result
