"""WRGAT's multigraph (Suresh et al., KDD 2021).

Relation 0 is the graph's own edges, with weight 1. Relation k joins nodes of like degree, with the weight
exp(-distance over their first k rings), normalised over each node's outgoing edges. An edge is stored with
the weight that it has under even attention: w / n^2, among the n edges of its relation into its target.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from csa_dist.console import console
from csa_dist.errors import InputError
from csa_dist.graph.adjacency import Adjacency, build_adjacency, edge_list
from csa_dist.graph.cache import drafted, key_of, locked
from csa_dist.graph.graph import Graph
from csa_dist.storage import cache_home

VERSION = 1
MAX_NODES, MAX_EDGES = 50_000, 2_000_000
"""Every node's rings are searched, so the time grows as nodes times edges."""
FILE, ARRAYS = "edges.safetensors", ("offsets", "neighbours", "types", "weights")


def check_size(nodes: int, stored_edges: int) -> None:
    if nodes > MAX_NODES or stored_edges > MAX_EDGES:
        raise InputError(
            f"WRGAT compares the surroundings of all nodes, for up to {MAX_NODES:,} nodes and {MAX_EDGES:,} "
            f"edges (an undirected one counts twice). This graph has {nodes:,} and {stored_edges:,}. "
            "Use another model.name, such as fagcn or unimp."
        )


def structural_multigraph(graph: Graph, relations: int) -> Graph:
    """The graph with `relations` structural relations added. They are built once for each machine."""
    check_size(graph.num_nodes, graph.num_edges)
    if graph.earlier:
        return graph.with_each_snapshot(lambda each: structural_multigraph(each, relations))
    if later := graph.num_nodes - graph.num_present:  # nodes that are yet to come stay isolated
        graph = structural_multigraph(replace(graph, offsets=graph.offsets[:-later]), relations)
        return replace(graph, offsets=np.pad(graph.offsets, (0, later), "edge"))
    edges = (xxhash.xxh3_128_hexdigest(array.data) for array in (graph.offsets, graph.neighbours))
    entry = cache_home() / "multigraphs" / key_of(VERSION, relations, *edges)
    with locked(entry):
        with suppress(OSError, SafetensorError):
            stored = load_file(entry / FILE)
            checksum = stored.pop("checksum", ())
            if np.array_equal(checksum, _checksum(stored)):  # kernels trust these arrays
                return Adjacency(**stored, self_loops=0, repeats=0).put_in(graph)
        console.print(f"Building WRGAT's multigraph in {entry}")
        adjacency = build_multigraph(graph, relations)
        arrays = {name: getattr(adjacency, name) for name in ARRAYS}
        with drafted(entry) as draft:
            (draft / FILE).write_bytes(save(arrays | {"checksum": _checksum(arrays)}))
        return adjacency.put_in(graph)


def build_multigraph(graph: Graph, relations: int) -> Adjacency:
    """Rings ignore the direction of edges. The graph's own edge types and weights are not used."""
    from csa_dist.graph.derived.rings import distances, rings_of  # Numba is slow to import

    nodes, listed = graph.num_nodes, edge_list(graph.offsets, graph.neighbours)
    own, undirected = (build_adjacency(listed, nodes, directed) for directed in (True, False))
    pairs = candidates(undirected.offsets, undirected.neighbours)
    apart = distances(rings_of(undirected.offsets, undirected.neighbours, relations), pairs)
    edges, weights = [edge_list(own.offsets, own.neighbours)], [np.ones(len(own.neighbours))]
    for distance in apart.T:
        joined = np.isfinite(distance)
        edges.append(np.hstack([pairs[:, joined], pairs[::-1, joined]]))
        weights.append(_normalised(np.tile(distance[joined], 2), edges[-1][0], nodes))
    types = np.repeat(np.arange(relations + 1, dtype=np.uint8), list(map(len, weights)))
    even = [w / np.bincount(targets)[targets] ** 2 for w, (_, targets) in zip(weights, edges, strict=True)]
    return build_adjacency(np.hstack(edges), nodes, True, types, np.concatenate(even, dtype=np.float32))


def candidates(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """[2, pairs]: each node with the log2(nodes) that follow it in order of degree.

    Ties go by the sum of the neighbours' degrees, and then by lot: nodes are often numbered by class.
    """
    degrees = np.diff(offsets)
    around = np.diff(np.concatenate([[0], degrees[neighbours].cumsum()])[offsets])
    lots = np.random.RandomState(0).permutation(len(degrees))  # the one stream that NumPy never changes
    order = np.lexsort((lots, around, degrees)).astype(np.int32)
    reach = max(math.ceil(math.log2(len(order))), 1)
    return np.hstack([np.stack([order[:-gap], order[gap:]]) for gap in range(1, reach + 1)])


def _normalised(distance: np.ndarray, sources: np.ndarray, nodes: int) -> np.ndarray:
    nearest = np.full(nodes, np.inf)
    np.minimum.at(nearest, sources, distance)
    weights = np.exp(nearest[sources] - distance)
    return weights / np.bincount(sources, weights)[sources]


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = xxhash.xxh3_128()
    for name in sorted(arrays):
        digest.update(arrays[name].data)
    return np.frombuffer(digest.digest(), np.uint8)
