import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from csa_dist.graph import Part, synthetic_graph


@pytest.mark.parametrize("homophily", [0.05, 0.8])
def test_follows_its_parameters(homophily):
    graph = synthetic_graph(5000, mean_degree=10, features=7, classes=4, homophily=homophily)
    assert (graph.features.shape, len(graph.info.classes)) == ((5000, 7), 4)
    assert graph.num_edges / graph.num_nodes == pytest.approx(10, rel=0.05)
    assert graph.info.homophily == pytest.approx(homophily, abs=0.02)


def test_skew_makes_hubs():
    largest = [np.diff(synthetic_graph(degree_skew=skew).offsets).max() for skew in (0, 1.3)]
    assert largest[0] < 40 and largest[1] > 200


def test_the_seed_settles_the_graph():
    first, again, other = (synthetic_graph(100, seed=seed).info.fingerprint for seed in (0, 0, 1))
    assert first == again != other


def test_the_demo_needs_neighbours_and_is_not_trivial():
    graph = synthetic_graph()
    train, test = graph.nodes_in(Part.TRAIN, 0), graph.nodes_in(Part.TEST, 0)
    degrees, sums = np.diff(graph.offsets), np.zeros_like(graph.features)
    np.add.at(sums, np.repeat(np.arange(graph.num_nodes), degrees), graph.features[graph.neighbours])
    alone, together = (
        RidgeClassifier().fit(x[train], graph.labels[train]).score(x[test], graph.labels[test])
        for x in (graph.features, np.hstack([graph.features, sums / np.maximum(degrees, 1)[:, None]]))
    )
    assert alone + 0.1 < together < 0.95
