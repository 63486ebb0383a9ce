"""A PyG `HeteroData` object: features for each type of node, labels for one, and edges for each relation."""

from dataclasses import replace
from typing import Any

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import checked_ends
from csa_dist.graph.build import build_graph
from csa_dist.graph.edges.listing import (
    MAX_TYPES,
    RELATION,
    EdgeColumn,
    Listing,
    number_column,
    numbered_types,
)
from csa_dist.graph.graph import Graph
from csa_dist.graph.objects.attributes import as_array, rows_of, take
from csa_dist.graph.objects.given_splits import take_splits
from csa_dist.graph.objects.stores import LABEL_NAMES, checked_labels, left_over, take_edges, take_features
from csa_dist.graph.request import Request
from csa_dist.graph.row_space import NodeType
from csa_dist.quoting import quoted

Relation = tuple[str, str, str]


def read_hetero(graph: Any, more: dict[str, Any], request: Request) -> Graph:
    """`more` is what a data set holds beside it."""
    whole = graph.stores[0].to_dict() | more
    whole.pop("num_nodes", None)
    nodes = {kind: graph[kind].to_dict() for kind in sorted(graph.node_types)}
    edges = {relation: graph[relation].to_dict() for relation in sorted(graph.edge_types)}
    for kind in sorted({kind for relation in edges for kind in relation[::2]} - set(nodes)):
        raise InputError(
            f"Edges name the type of node {kind!r}, which the graph lacks. Set data[{kind!r}].num_nodes."
        )
    if not edges:
        raise InputError("This HeteroData has no edges.")
    request.remove_dropped(whole, *nodes.values(), *edges.values())
    like, notes = request.like, list[str]()
    labelled = [kind for kind, store in nodes.items() if store.keys() & {"y", *LABEL_NAMES}]
    if like and len(nodes) > 1:
        if set(like.node_types) != set(nodes):
            raise InputError(
                f"The types of node must be the training graph's: {quoted(like.node_types, 20)}."
            )
        labelled = like.node_types[:1]
    if len(labelled := labelled or list(nodes)) > 1:
        raise InputError(f"Exactly one type of node must have y, of {quoted(labelled)}.")

    types: list[NodeType] = []
    for kind in sorted(nodes, key=lambda kind: kind not in labelled):
        store, features = nodes[kind], take_features(nodes[kind])
        if not (size := store.pop("num_nodes", None) or rows_of(features) or rows_of(store.get("y"))):
            raise InputError(f"The nodes {kind!r} have no x. Set data[{kind!r}].num_nodes.")
        if not types:
            if twice := sorted(store.keys() & whole.keys()):
                raise InputError(f"The graph and its nodes {kind!r} both have {quoted(twice)}. Keep one.")
            store |= whole
            labels = checked_labels(take(store, "y", *LABEL_NAMES), size, store, like)
            splits = take_splits(store, size)
        notes += left_over(store, size, -1, is_ogb=False)
        types.append(NodeType(kind, int(size), features))
    if (
        like
        and len(types) > 1
        and [rows_of(each.features.T) if each.features is not None else 0 for each in types]
        != like.node_type_widths
    ):
        raise InputError(
            f"{quoted(like.node_types, 20)} must have {like.node_type_widths} features, as in training."
        )
    return build_graph(
        request.keeping(_listing(edges, types, request, notes)),
        types[0].features,
        labels,
        splits,
        name="data",
        task=request.task,
        directed=request.directed,
        node_type=types[0].name,
        other_types=types[1:],
        notes=notes,
        like=like,
    )


def _listing(
    edges: dict[Relation, dict[str, Any]], types: list[NodeType], request: Request, notes: list[str]
) -> Listing:
    sizes = {each.name: each.size for each in types}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    directed, listed = request.like.directed if request.like else request.directed, dict[Relation, Any]()
    ends, names, columns, start = [], [], list[EdgeColumn](), 0
    for relation in sorted(edges, key=lambda relation: relation[1].startswith("rev_")):
        store = edges[relation]
        pairs, weights, _ = take_edges(store, relation, is_square=False)
        attributes = take(store, "edge_attr", "edge_feat")
        given = {"edge_weight": weights, "edge_attr": attributes, "edge_type": take(store, "edge_type")}
        given = {key: as_array(values) for key, values in given.items() if values is not None}
        name = relation[1] if sum(other[1] == relation[1] for other in edges) == 1 else "-".join(relation)
        own = [
            checked_ends([end, end], sizes[kind])[0]
            for end, kind in zip(checked_ends(pairs, 2**31), relation[::2], strict=True)
        ]
        listed[relation] = own, given
        if not directed and any(
            _is_inverse(listed, relation, other) for other in listed if other != relation
        ):
            notes.append(
                f"Left out the relation {name!r}, which is another's inverse: each edge counts both ways."
            )
            del listed[relation]
            continue
        for key, values in given.items():
            column = (
                numbered_types(values, len(own[0]))
                if key == "edge_type"
                else number_column(key, values, len(own[0]))
            )
            columns.append(replace(column, name=f"{name}.{key}", start=start))
        notes += left_over(store, -1, len(own[0]), is_ogb=False)
        ends.append(
            [end.astype(np.int64) + starts[kind] for end, kind in zip(own, relation[::2], strict=True)]
        )
        names.append(name)
        start += len(own[0])
    if len(names) > MAX_TYPES:
        raise InputError(f"There are {len(names):,} types of edge, and the limit is {MAX_TYPES}.")
    numbers = np.repeat(np.arange(len(names), dtype=np.uint8), [len(pair[0]) for pair in ends])
    return Listing(np.hstack(ends), columns, EdgeColumn(RELATION, "category", numbers[:, None], names))


def _is_inverse(listed: dict[Relation, Any], relation: Relation, other: Relation) -> bool:
    """As `ToUndirected` adds them, and as many data sets come."""
    (ends, columns), (other_ends, other_columns) = listed[relation], listed[other]
    if (
        relation[::2] != other[::-2]
        or columns.keys() != other_columns.keys()
        or len(ends[0]) != len(other_ends[0])
    ):
        return False
    ours, theirs = [*ends, *columns.values()], [*other_ends[::-1], *other_columns.values()]
    orders = np.lexsort(ours[:2]), np.lexsort(theirs[:2])
    is_same = all(np.array_equal(a[orders[0]], b[orders[1]]) for a, b in zip(ours, theirs, strict=True))
    return is_same and len(ends[0]) > 0
