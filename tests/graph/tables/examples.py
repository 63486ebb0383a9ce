"""Small tables, and ways to look at the graphs that they give."""

import numpy as np
import pyarrow as pa

CSV = b"id,age,vip,y\na,1.5,true,p\nb,2,false,p\nc,40,true,q\n"
TABLE = pa.table({"id": list("abc"), "age": [1.5, 2, 40], "vip": [True, False, True], "y": list("ppq")})


def typed(column):
    ids = ["a", "b", *map(str, range(2, len(column)))]
    return pa.table({"id": ids, "x": column, "y": np.arange(len(column)) % 2})


def notes(graph):
    return "\n".join(graph.info.notes)


def pairs(graph):
    targets = np.repeat(np.arange(graph.num_nodes), np.diff(graph.offsets))
    return sorted(zip(graph.neighbours.tolist(), targets.tolist(), strict=True))
