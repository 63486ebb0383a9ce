import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import FAConv, GATConv, GATv2Conv, TransformerConv

from csa_dist import InputError
from csa_dist.plugin import CSA

RANDOM = torch.Generator().manual_seed(0)
X, FEW = torch.randn(30, 6, generator=RANDOM).relu(), torch.randn(8, 6, generator=RANDOM)
EDGES, Y = torch.randint(30, (2, 90), generator=RANDOM), torch.arange(30) % 3
FROM_FEW = torch.stack([EDGES[0] % 8, EDGES[1]])
CONVS = [GATConv, GATv2Conv, TransformerConv]


@pytest.mark.parametrize("kind", CONVS)
@pytest.mark.parametrize("given", ["fewer sources", "coo", "csr"])
def test_the_factual_branch_and_its_gradient_are_the_convs_own(kind, given):
    conv = kind(6, 4, heads=2)
    control, others = CSA(conv, 3, "probe_only", weight=1), [CSA(conv, 3, each) for each in ("I", "III")]
    x = {"fewer sources": (FEW, X), "coo": X.to_sparse_coo(), "csr": X.to_sparse_csr()}[given]
    out = conv(x, FROM_FEW)
    losses = control.loss(Y, 30), F.cross_entropy(control.supervision.probes["0"](out), Y)
    assert_close(*losses)
    assert_close(
        *(torch.autograd.grad(loss, [*conv.parameters()], materialize_grads=True) for loss in losses)
    )
    assert all(each.loss(Y, 30).isfinite() for each in others)


@pytest.mark.parametrize("kind", [*CONVS, FAConv])
@pytest.mark.parametrize("scheme", ["dummy", "random", "identity", "history"])
def test_half_precision_gives_the_loss_of_full_precision(kind, scheme):
    conv = FAConv(6) if kind is FAConv else kind(6, 4, heads=2, edge_dim=1)
    x, attributes = X.bfloat16(), torch.linspace(0, 1, 90)[:, None].bfloat16()

    def loss(dtype, forward_cast=False, loss_cast=False):
        csa = CSA(conv, 3, scheme)
        given = (
            (x.to(dtype), x.to(dtype), EDGES)
            if kind is FAConv
            else (x.to(dtype), EDGES, attributes.to(dtype))
        )
        with torch.autocast("cpu", torch.bfloat16, forward_cast):
            conv(*given)
        with torch.autocast("cpu", torch.bfloat16, loss_cast):
            result = csa.loss(Y, 30)
        result.backward()
        return result

    wanted = loss(torch.float32)
    assert_close(loss(torch.bfloat16, True, True), wanted)
    assert_close(loss(torch.bfloat16, True, False), wanted)
    conv.bfloat16()
    assert_close(loss(torch.bfloat16), wanted, rtol=0.02, atol=0)


def test_the_sources_labels_are_not_taken_for_the_destinations():
    conv = GATConv(6, 4, add_self_loops=False)
    csa = CSA(conv, 3)
    conv((X, FEW), FROM_FEW.flip(0))
    with pytest.raises(InputError, match="computes 8 nodes from 30"):
        csa.loss(Y, [2, 5])


def test_a_node_cannot_attend_to_itself_among_nodes_of_another_kind():
    conv = TransformerConv(6, 4)
    csa = CSA(conv, 3, "identity")
    conv((X, FEW), FROM_FEW.flip(0))
    with pytest.raises(InputError, match="Use another scheme"):
        csa.loss(Y[:8], 8)
