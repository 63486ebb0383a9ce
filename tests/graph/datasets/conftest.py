import numpy as np
import pytest


@pytest.fixture
def assert_same_as_pyg():
    def check(graph, data):
        from torch_geometric.utils import remove_self_loops, to_undirected

        targets, sources = to_undirected(remove_self_loops(data.edge_index)[0]).numpy()
        assert np.array_equal(graph.neighbours, sources)
        assert np.array_equal(np.diff(graph.offsets), np.bincount(targets, minlength=data.num_nodes))
        assert np.array_equal(graph.features, data.x)
        assert np.array_equal(graph.labels, data.y)
        assert np.array_equal(graph.splits.T, data.train_mask + 2 * data.val_mask + 3 * data.test_mask)
        assert len(graph.splits) == 10

    return check
