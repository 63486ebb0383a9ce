import numpy as np

from csa_dist.graph.sources import load_source


def test_traffic_becomes_five_equal_classes(tmp_path):
    (tmp_path / "crocodile/raw").mkdir(parents=True)
    arrays = {"edges": [[0, 1], [2, 3], [1, 0]], "features": np.eye(50), "target": np.log1p(np.arange(50))}
    np.savez(tmp_path / "crocodile/raw/crocodile.npz", **arrays)
    graph = load_source("Crocodile", tmp_path)
    assert graph.labels.tolist() == (np.arange(50) // 10).tolist()
    assert (graph.num_edges, len(np.unique(graph.splits, axis=0))) == (4, 10)
