import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import FAConv, GATConv, GATv2Conv, GCNConv, TransformerConv

from csa_dist import InputError
from csa_dist.exporting.stock_model import Model
from csa_dist.exporting.weights import stock_description, stock_weights
from csa_dist.graph import Part
from csa_dist.plugin import CSA
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, edge_index, tiny_config

GRAPH = awkward_graph()
X, Y, EDGES = torch.tensor(GRAPH.features), torch.tensor(GRAPH.labels).long(), edge_index(GRAPH).long()
MASK = torch.tensor(GRAPH.splits[0] == Part.TRAIN)


class UsersFagcn(torch.nn.Module):
    def __init__(self, width=5):
        super().__init__()
        self.input, self.classifier = torch.nn.Linear(13, width), torch.nn.Linear(width, 3)
        self.convs = torch.nn.ModuleList(FAConv(width, eps=0.3, add_self_loops=False) for _ in range(2))

    def forward(self, x, edges):
        h = h0 = self.input(x).relu()
        for conv in self.convs:
            h = conv(h, h0, edges)
        return self.classifier(h)


def weights_in_pyg(model):
    if model.config.name != "fagcn":
        return stock_weights(model)
    renames = {"stack": "convs", "source_vector": "att_l.weight", "destination_vector": "att_r.weight"}
    return {".".join(renames.get(p, p) for p in name.split(".")): x for name, x in model.named_parameters()}


@pytest.mark.parametrize("scheme", ["dummy", "random", "identity", "history", "probe_only"])
@pytest.mark.parametrize("name", ["gat", "gatv2", "unimp", "fagcn"])
def test_the_loss_and_its_gradient_equal_the_engines(name, scheme):
    whole = ["model.layers=2", "model.dropout=0", "sampling.fanout=all", "train.batch_size=null"]
    csa_keys = [
        f"csa.scheme={scheme}",
        "csa.layers=[1,2]",
        "csa.weight=[0.4,0.7]",
        "train.learning_rate=0.05",
    ]
    trainer = Trainer(tiny_config(f"model.name={name}", *whole, *csa_keys), GRAPH)
    ours, optimizer = trainer.network.model, trainer.step.optimizer
    theirs = UsersFagcn() if name == "fagcn" else Model(stock_description(ours, "abc"))
    first = {"fagcn": None, "unimp": lambda h: theirs.norms[1](h).relu()}.get(name, F.elu)
    plugins = [CSA(theirs, 3, scheme, 1, 0.4, activation=first), CSA(theirs, 3, scheme, 2, 0.7)]
    for step in range(3):
        weights = weights_in_pyg(ours)
        theirs.load_state_dict(weights)
        for index, plugin in enumerate(plugins):
            probe = plugin.supervision.probes[str(index)].weight
            probe.data = (
                trainer.network.supervision.probes[str(index)].weight.data[:, : probe.shape[1]].clone()
            )
        if (name, scheme) == ("fagcn", "probe_only"):  # the engine's row carries h0 along, for the next layer
            trainer.network.supervision.probes["0"].weight.data[:, 5:] = 0
        theirs.zero_grad()
        loss = F.cross_entropy(theirs(X, EDGES)[MASK], Y[MASK]) + sum(each.loss(Y, MASK) for each in plugins)
        loss.backward()

        trainer.state.step = step
        gradient, figures = trainer.step.gradient(next(trainer.feed.epoch_from(step)))
        # Each rounds its history to half precision, about another centre.
        tolerance = (
            {"rtol": 2e-3, "atol": 1e-4} if scheme == "history" and step else {"rtol": 1e-4, "atol": 1e-6}
        )
        assert_close(loss, figures[0], **tolerance)
        by_parameter = dict(zip(optimizer.parameters, optimizer.unflatten(gradient), strict=True))
        for key, parameter in theirs.named_parameters():
            if weights[key] in by_parameter:
                assert_close(parameter.grad, by_parameter[weights[key]], **tolerance)
        optimizer.step(gradient)


def messy_edges():
    """Unsorted, with self loops and a repeat."""
    edges = torch.cat([EDGES, torch.tensor([[0, 3, 3], [0, 3, 3]]), EDGES[:, :1]], 1)
    return edges[:, torch.randperm(edges.shape[1], generator=torch.Generator().manual_seed(0))]


MESSY = messy_edges()
ATTRIBUTES = torch.randn(MESSY.shape[1], 2, generator=torch.Generator().manual_seed(1))
INTO_FIRST = MESSY[:, MESSY[1] < 40]
CALLS = {
    "gat": lambda: (GATConv(13, 4, 2, residual=True, negative_slope=0.1), (X, MESSY)),
    "gat, attributes": lambda: (GATConv(13, 4, 2, concat=False, edge_dim=2), (X, MESSY, ATTRIBUTES)),
    "gat, no loops": lambda: (GATConv(-1, 4, add_self_loops=False, bias=False), (X, MESSY)),
    "gat, bipartite": lambda: (GATConv((13, 13), 4, 2), ((X, X[:40]), INTO_FIRST)),
    "gat, sources only": lambda: (GATConv(13, 4, 2), ((X, None), INTO_FIRST, None, (len(X), 40))),
    "gatv2": lambda: (GATv2Conv(13, 4, 2, share_weights=True, residual=True), (X, MESSY)),
    "gatv2, attributes": lambda: (
        GATv2Conv(13, 4, 2, edge_dim=1, fill_value=0.5),
        (X, MESSY, ATTRIBUTES[:, 0]),
    ),
    "transformer": lambda: (TransformerConv(13, 4, 2, beta=True, edge_dim=2), (X, MESSY, ATTRIBUTES)),
    "transformer, bipartite": lambda: (TransformerConv(13, 4, root_weight=False), ((X, X[:40]), INTO_FIRST)),
    "fa": lambda: (FAConv(13), (X, X.flip(0), MESSY)),
    "fa, weighted": lambda: (FAConv(13, eps=0, normalize=False), (X, X, MESSY, ATTRIBUTES[:, 0])),
    "double": lambda: (GATConv(13, 4, 2).double(), (X.double(), MESSY)),
}


@pytest.mark.parametrize("case", CALLS)
def test_the_factual_branch_is_the_convs_own_output(case):
    torch.manual_seed(0)
    conv, arguments = CALLS[case]()
    seeds = torch.tensor([3, 0, 39, 17])
    control, others = (
        CSA(conv, 3, "probe_only", weight=1),
        [CSA(conv, 3, each) for each in ("I", "II", "III")],
    )
    if getattr(conv, "bias", None) is not None:
        torch.nn.init.normal_(conv.bias)
    out = conv(*arguments)
    assert_close(
        control.loss(Y, seeds), F.cross_entropy(control.supervision.probes["0"](out[seeds]), Y[seeds])
    )
    assert all(each.loss(Y, seeds).isfinite() for each in others)


def batch_around(seeds, rng, keep=1.0):
    """As PyG's loaders give it: the seeds first, relabelled, with n_id and e_id."""
    e_id = np.flatnonzero(np.isin(EDGES[1], seeds) & (rng.random(EDGES.shape[1]) < keep))
    e_id = torch.tensor(rng.permutation(e_id))
    n_id = torch.tensor([*seeds, *rng.permutation(np.setdiff1d(EDGES[0, e_id], seeds))])
    row = torch.zeros(len(X), dtype=torch.long).index_put((n_id,), torch.arange(len(n_id)))
    return row[EDGES[:, e_id]], e_id, n_id


def test_history_follows_the_users_ids_across_batches_and_checkpoints():
    torch.manual_seed(0)
    conv, rng, seeds = GATConv(13, 4, 2), np.random.default_rng(0), MASK.nonzero().squeeze(1).numpy()
    whole, sampled, cold = (CSA(conv, 3, scheme) for scheme in ("history", "history", "dummy"))

    def epoch(csa):
        total = 0
        for part in np.array_split(rng.permutation(seeds), 4):
            edges, e_id, n_id = batch_around(part, rng)
            conv(X[n_id], edges)
            total += csa.loss(Y[n_id], len(part), e_id, n_id) * len(part) / len(seeds)
        return total

    for step in range(3):
        conv(X, EDGES)
        wanted, without_history = whole.loss(Y, MASK.to(torch.uint8)), cold.loss(Y[:, None], MASK)
        assert torch.allclose(wanted, without_history, rtol=1e-3) == (step == 0)
        assert_close(epoch(sampled), wanted, rtol=1e-4, atol=0)
        state, sampled = sampled.state_dict(), CSA(conv, 3)
        sampled.load_state_dict(state)
        conv.att_src.data.normal_()


def test_an_edge_that_was_never_sampled_gets_a_typical_weight():
    conv, rng = GATConv(13, 4, 2), np.random.default_rng(0)
    csa = CSA(conv, 3)
    edges, e_id, n_id = batch_around([0], rng, keep=0.3)
    conv(X[n_id], edges)
    csa.loss(Y[n_id], 1, e_id, n_id)
    edge_table, loops = csa.memories["0"].tables.values()
    assert (~edge_table[:, 0].isnan()).nonzero().squeeze(1).tolist() == sorted(e_id.tolist())
    assert (edge_table[e_id].float().sum(0) + loops[0]).abs().max() < 0.02


def test_the_model_is_left_as_it_was():
    model = UsersFagcn()
    before, keys, state = model(X, EDGES), list(model.state_dict()), torch.get_rng_state()
    csa = CSA(model, 3, "random", layers=[1, 2])
    assert torch.equal(model(X, EDGES), before)
    assert torch.equal(copy.deepcopy(model)(X, EDGES), before)
    assert csa.loss((X[:, :3] > 0).float(), MASK) > 0
    assert list(model.state_dict()) == keys and torch.equal(torch.get_rng_state(), state)
    assert [name for name, _ in csa.named_parameters()] == [f"supervision.probes.{n}.weight" for n in "01"]


class Custom(GATConv):
    def message(self, x_j, alpha):
        return x_j


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (GCNConv(13, 4), {}, "none of GATConv"),
        (Custom(13, 4), {}, r"message\(\) of its own"),
        (GATConv(13, 4, aggr="max"), {}, "aggr and flow"),
        (GATConv(13, 4), {"layers": 2}, "layers 1 to 1"),
        (GATConv(13, 4), {"scheme": "histroy"}, "Did you mean 'history'"),
    ],
)
def test_what_cannot_be_supervised_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        CSA(model, 3, **options)


@pytest.mark.parametrize(
    ("edges", "arguments", "message"),
    [
        (None, (Y, MASK), "Call the model"),
        (EDGES.flip(1), (Y, MASK), "needs each edge's id"),
        (EDGES, (Y, MASK, torch.arange(5)), "There are 5 edge_ids"),
        (EDGES, (Y, MASK, torch.arange(EDGES.shape[1])), "needs node_ids"),
        (EDGES, (Y, MASK, -torch.arange(EDGES.shape[1]), torch.arange(len(X))), "places in the whole graph"),
        (EDGES, (Y[MASK], MASK), r"not y\[mask\]"),
    ],
)
def test_a_loop_that_would_go_silently_wrong_is_stopped(edges, arguments, message):
    conv = GATConv(13, 4)
    csa = CSA(conv, 3)
    conv(X, EDGES)
    csa.loss(Y, MASK)
    if edges is not None:
        conv(X, edges)
    with pytest.raises(InputError, match=message):
        csa.loss(*arguments)
