import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import GATConv, HeteroConv, to_hetero, to_hetero_with_bases

from csa_dist import InputError
from csa_dist.plugin import CSA

RANDOM = torch.Generator().manual_seed(0)
USERS, ITEMS = torch.randn(20, 5, generator=RANDOM), torch.randn(20, 5, generator=RANDOM)
BUYS, Y = torch.randint(20, (2, 70), generator=RANDOM), torch.arange(20) % 2
X = {"user": USERS, "item": ITEMS}
EDGES = {("user", "buys", "item"): BUYS, ("item", "bought_by", "user"): BUYS.flip(0)}
METADATA = list(X), list(EDGES)


class OneConv(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = GATConv(5, 5, add_self_loops=False)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


class Twice(OneConv):
    def forward(self, *calls):
        return [self.conv(*call) for call in calls]


def control(model, **options):
    return CSA(model, 2, "probe_only", weight=1, **options)


def assert_supervises(csa, out):
    assert_close(csa.loss(Y, 20), F.cross_entropy(csa.supervision.probes["0"](out), Y))


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: to_hetero(OneConv(), METADATA), "conv.item__bought_by__user"),
        (lambda: HeteroConv({kind: OneConv().conv for kind in EDGES}), "convs.<item___bought_by___user>"),
    ],
)
def test_a_model_of_several_types_is_refused_with_advice_that_works(build, name):
    model = build()
    with pytest.raises(InputError, match=rf"get_submodule\('{name}'\) for user"):
        control(model)
    csa = control(model.get_submodule(name))
    assert_supervises(csa, model(X, EDGES)["user"])


def test_copies_that_cannot_be_followed_are_refused():
    with pytest.raises(InputError, match="Use to_hetero"):
        control(to_hetero_with_bases(OneConv(), METADATA, num_bases=2))
    model = OneConv()
    csa = control(model)
    to_hetero(model, METADATA)(X, EDGES)
    with pytest.raises(InputError, match="after any copy"):
        csa.loss(Y, 20)


def test_two_sets_of_as_many_nodes_need_the_conv_to_be_named():
    model = OneConv()
    csa = control(model)
    model((USERS, ITEMS), BUYS)
    with pytest.raises(InputError, match="could be of either"):
        csa.loss(Y, 20)


def test_a_conv_that_is_called_on_different_edges_needs_the_call():
    model = Twice()
    unsaid, first, third = control(model), control(model, call=1), control(model, call=3)
    model((ITEMS, BUYS))  # an earlier pass is forgotten
    assert_supervises(first, model((USERS, BUYS), (ITEMS, BUYS.flip(0)))[0])
    with pytest.raises(InputError, match="called 2 times"):
        unsaid.loss(Y, 20)
    with pytest.raises(InputError, match="1 to 2"):
        third.loss(Y, 20)
    assert_supervises(unsaid, model((USERS, BUYS), (USERS * 2, BUYS))[1])
