import pytest
import torch
from torch_geometric.data import Data, HeteroData

from csa_dist import InputError
from csa_dist.graph import ensure_prepared, open_graph


def data(**changes):
    fields = {
        "x": torch.eye(4),
        "edge_index": torch.tensor([[0, 1], [1, 2]]),
        "y": torch.tensor([0, 1, 0, 1]),
    }
    return Data(**fields | changes)


def test_masks_of_any_shape_and_type():
    train = torch.tensor([[1, 0], [1, 0], [0, 1], [0, 0]], dtype=torch.uint8)
    source = data(x=torch.eye(4).bfloat16().to_sparse(), train_mask=train, test_mask=torch.arange(4) == 3)
    graph = open_graph(ensure_prepared(source))
    assert graph.splits.tolist() == [[1, 1, 0, 3], [0, 0, 1, 3]]
    assert graph.features.tolist() == torch.eye(4).tolist()
    assert graph.neighbours.tolist() == [1, 0, 2, 1]


def test_a_changed_object_is_prepared_anew():
    source = data()
    first = ensure_prepared(source)
    assert ensure_prepared(source) == first
    source.x[0, 0] = 2
    assert open_graph(ensure_prepared(source)).features[0, 0] == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (data(y=None), "has no y"),
        (data(y=torch.tensor([1])), "a label for each of the 4 nodes"),
        (data(train_mask=torch.ones(4), val_mask=torch.ones(4)), "overlap"),
        (data(train_mask=torch.tensor([0, 2])), "True or False"),
        (HeteroData(), "homogeneous"),
    ],
)
def test_refuses(source, message):
    with pytest.raises(InputError, match=message):
        ensure_prepared(source)
