import numpy as np
import pytest

from csa_dist.graph import Part, build_graph, synthetic_graph
from csa_dist.graph.adjacency import edge_list
from csa_dist.graph.derived.noise import with_added_edges, with_feature_noise
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, tiny_config
from tests.graph.examples import edges_of, timed_graph

GRAPH = synthetic_graph(2000, mean_degree=6)


def pairs_of(graph):
    return set(map(tuple, edge_list(graph.offsets, graph.neighbours).T.tolist()))


def test_feature_noise_replaces_whole_rows_by_coin_flips():
    less, more = (with_feature_noise(GRAPH, share, seed=3).features for share in (0.1, 0.4))
    few, many = ((features != GRAPH.features).any(1) for features in (less, more))
    assert (few.sum(), many.sum()) == (200, 800)
    assert np.array_equal(less[few], more[few])
    assert set(np.unique(more[many])) == {0, 1}
    assert more[many].mean() == pytest.approx(0.5, abs=0.02)


def test_added_edges_keep_the_old_ones_and_follow_the_seed():
    old = pairs_of(GRAPH)
    less, more, other = (pairs_of(with_added_edges(GRAPH, *how)) for how in ((0.1, 3), (0.4, 3), (0.4, 4)))
    assert old < less < more != other
    assert len(more) / len(old) == pytest.approx(1.4, abs=0.01)
    assert more == {(target, source) for source, target in more if source != target}


@pytest.mark.parametrize("directed", [False, True])
def test_added_edges_take_the_features_of_old_ones(directed):
    random = np.random.default_rng(0)
    columns = {"edge_weights": random.random(3000), "edge_types": random.integers(3, size=3000)}
    graph = build_graph(
        random.integers(2000, size=(2, 3000)), None, GRAPH.labels, directed=directed, **columns
    )
    noisy = with_added_edges(graph, 1, seed=0)
    assert noisy.num_edges / graph.num_edges == pytest.approx(2, abs=0.06)
    old, new = edges_of(graph), edges_of(noisy)
    assert old.items() <= new.items()
    old, new = (
        {(row, directed or each[t, s, kind]) for (s, t, kind), row in each.items()} for each in (old, new)
    )
    assert new == old


def test_each_snapshot_gets_noise_among_its_own_nodes():
    graph = timed_graph()
    noisy = with_added_edges(with_feature_noise(graph, 0.5, seed=0), 0.5, seed=0).seen_by(Part.TRAIN)
    clean = graph.seen_by(Part.TRAIN)
    assert noisy.num_edges > clean.num_edges and noisy.neighbours.max() < clean.num_present
    assert (noisy.features != clean.features).any(1).sum() == clean.num_present / 2
    assert not noisy.features[clean.num_present :].any()


def test_a_run_trains_on_the_noisy_graph():
    graph = awkward_graph()
    trainer = Trainer(tiny_config("data.feature_noise=0.2", "data.added_edges=0.4", "train.epochs=1"), graph)
    assert list(trainer.run())[-1]["valid"] > 0
    assert trainer.data.topology.num_edges > 1.3 * graph.num_edges
    assert (trainer.data.features.numpy() != graph.features).any(1).sum() == 31
