import numpy as np
import pytest

from csa_dist.config import load_config
from csa_dist.graph import build_graph, synthetic_graph
from csa_dist.search.references import references

CONFIG = load_config("demo")


@pytest.mark.parametrize("features", [8, 300])
def test_a_graph_that_carries_the_label_is_said_to_help(features):
    found = references(CONFIG, synthetic_graph(1500, features=features, homophily=0.95, signal=1.5), [0])
    assert found.is_linear == (features == 300)
    assert found.sentence(found.with_means, "accuracy").startswith("The graph helps, and ")


def test_edges_that_are_noise_are_not():
    graph = synthetic_graph(1500, signal=2)
    shuffled = build_graph(
        np.random.default_rng(0).integers(1500, size=(2, 6000)), graph.features, graph.labels
    )
    found = references(CONFIG, shuffled, [0])
    assert found.sentence(found.own, "accuracy").startswith("The graph does not clearly help")
