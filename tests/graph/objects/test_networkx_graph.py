import networkx as nx
import numpy as np
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import ensure_prepared, node_ids, open_graph
from csa_dist.graph.adjacency import edge_list


def test_nodes_keep_their_names_and_attributes_become_columns(tmp_path):
    club = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"member {33 - node}")
    nx.set_node_attributes(club, {node: np.array([n, n % 3, 0.5 * n**2]) for n, node in enumerate(club)}, "x")
    club.add_node("newcomer", x=np.zeros(3))
    graph = open_graph(csa_dist.prepare(club, label="club", edge_weight="weight", out=tmp_path))
    ids = node_ids(graph).to_pylist()
    labels = [graph.info.classes[label] if label >= 0 else None for label in graph.labels]
    assert dict(zip(ids, labels, strict=True)) == dict(club.nodes(data="club"))
    weights = nx.to_numpy_array(club, ids)[*edge_list(graph.offsets, graph.neighbours)]
    assert np.corrcoef(weights, graph.edge_features[:, 0])[0, 1] == pytest.approx(1)
    assert graph.num_edges == 2 * club.number_of_edges()


@pytest.mark.parametrize(("kind", "edges"), [(nx.Graph, 6), (nx.DiGraph, 3), (nx.MultiDiGraph, 3)])
def test_direction_is_the_graphs_own(tmp_path, kind, edges):
    path = nx.path_graph(4, kind)
    nx.set_node_attributes(path, {node: node % 2 for node in path}, "y")
    graph = open_graph(csa_dist.prepare(path, label="y", directed=True, out=tmp_path))
    assert (graph.num_edges, node_ids(graph).to_pylist()) == (edges, [0, 1, 2, 3])


def test_training_on_one_says_how_to_name_its_label():
    with pytest.raises(InputError, match=r"prepare\(graph, label="):
        ensure_prepared(nx.karate_club_graph())
