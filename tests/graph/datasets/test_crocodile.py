import numpy as np
import pytest

from csa_dist import InputError
from csa_dist.graph.sources import load_source


def test_the_error_says_where_the_file_goes(tmp_path, cache):
    with pytest.raises(InputError, match=f"crocodile.npz .* in {tmp_path}/crocodile/raw"):
        load_source("crocodile", tmp_path)


def test_traffic_becomes_five_equal_classes(tmp_path):
    (tmp_path / "crocodile/raw").mkdir(parents=True)
    arrays = {"edges": [[0, 1], [2, 3], [1, 0]], "features": np.eye(50), "target": np.log1p(np.arange(50))}
    np.savez(tmp_path / "crocodile/raw/crocodile.npz", **arrays)
    graph = load_source("Crocodile", tmp_path)
    assert graph.labels.tolist() == (np.arange(50) // 10).tolist()
    assert (graph.num_edges, len(np.unique(graph.splits, axis=0))) == (4, 10)
