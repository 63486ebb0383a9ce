"""Each Numba kernel against the reference, and each gradient against autograd through the reference."""

import importlib

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from csa_dist import ops
from csa_dist.ops import Draws, Dropout, Purpose, cpu, reference
from csa_dist.ops.cpu import buffers
from csa_dist.sampling import Sampler
from tests.examples import awkward_graph, topology_of

TOPOLOGY = topology_of(awkward_graph())
DRAWS = Draws.at(seed=3, step=5, layers=1)
KEY = DRAWS.key(Purpose.DROPOUT)

heads = st.sampled_from([1, 3, 4])
widths = st.sampled_from([1, 7, 16, 64, 100, 131])


@st.composite
def blocks(draw):
    torch.manual_seed(draw(st.integers(0, 1000)))
    others = torch.randperm(TOPOLOGY.num_nodes - 2)[: draw(st.sampled_from([0, 1, 40]))] + 1
    hub_and_isolated = torch.tensor([0, TOPOLOGY.num_nodes - 1])
    sampler = Sampler(TOPOLOGY, self_loops=draw(st.booleans()), padded=draw(st.booleans()))
    seeds, fanout = torch.cat([others, hub_and_isolated]).int(), draw(st.sampled_from([None, 3, 9]))
    return sampler.blocks(seeds, [fanout], DRAWS, in_place=draw(st.booleans()))[0]


@pytest.fixture(scope="module", autouse=True)
def outputs_start_as_nan():
    """A kernel that leaves part of its output unwritten must not pass by luck."""

    def poisoned(*shape, dtype=torch.float32):
        return buffers.empty(*shape, dtype=dtype).fill_(torch.nan if dtype.is_floating_point else -7)

    with pytest.MonkeyPatch.context() as patch:
        for name in (
            *("activate", "additive", "attend", "edges", "linear"),
            *("norm", "sample", "scatter", "softmax", "terms"),
        ):
            patch.setattr(importlib.import_module(f"csa_dist.ops.cpu.{name}"), "empty", poisoned)
        yield


def check(operation, definition, *shapes):
    """The output and all gradients on both sets of kernels, against `definition` in double precision."""
    inputs = [shape if torch.is_tensor(shape) else torch.randn(shape) for shape in shapes]
    exact = [tensor.double().requires_grad_() for tensor in inputs]
    wanted = definition(*exact)
    upstream = torch.randn(wanted.shape)
    wanted = [wanted, *torch.autograd.grad(wanted, exact, upstream.double())]
    for backend in ("cpu", "reference"):
        with ops.using_backend(backend):
            leaves = [tensor.clone().requires_grad_() for tensor in inputs]
            out = operation(*leaves)
            found = [out, *torch.autograd.grad(out, leaves, upstream.clone())]
        for ours, theirs in zip(found, wanted, strict=True):
            assert_close(ours, theirs.float(), rtol=1e-4, atol=2e-5 * max(1.0, theirs.abs().max().item()))


@given(blocks(), heads, widths, st.booleans())
def test_aggregate(block, heads, width, shared):
    check(
        lambda *args: ops.aggregate(block, *args),
        lambda *args: reference.aggregate(block, *args),
        (block.num_slots, heads),
        (block.num_sources, 1 if shared else heads, width),
    )


@given(blocks(), heads, widths, st.booleans(), st.booleans())
def test_edge_dot(block, heads, width, shared_keys, shared_query):
    check(
        lambda *args: ops.edge_dot(block, *args),
        lambda *args: reference.edge_dot(block, *args),
        (1 if shared_query else block.num_destinations, heads, width),
        (block.num_sources, 1 if shared_keys else heads, width),
    )


@given(blocks(), heads, st.sampled_from([1.0, 30.0]))
def test_softmax(block, heads, scale):
    def row_by_row(scores):
        rows = scores.masked_fill((block.sources < 0)[:, None], -1e9).split(block.offsets.diff().tolist())
        return torch.cat([row.softmax(0) for row in rows]) * (block.sources >= 0)[:, None]

    check(lambda scores: ops.softmax(block, scores), row_by_row, scale * torch.randn(block.num_slots, heads))


@given(blocks(), heads, widths, st.booleans(), st.booleans(), st.sampled_from([0.2, 1.0]))
def test_attend(block, heads, width, shared_values, shared_query, slope):
    def in_stages(queries, values, shifts):
        scores = F.leaky_relu(reference.edge_dot(block, queries, values) + block.spread(shifts), slope)
        return reference.aggregate(block, reference.softmax(block, scores), values)

    check(
        lambda *args: ops.attend(block, *args, slope),
        in_stages,
        torch.randn(1 if shared_query else block.num_destinations, heads, width) / width**0.5,
        (block.num_sources, 1 if shared_values else heads, width),
        (block.num_destinations, heads),
    )


@given(blocks(), heads, st.booleans())
def test_term_softmax(block, heads, has_edge_terms):
    def in_stages(theirs, ours, of_edges=0):
        scores = theirs[block.sources.clamp(min=0)] + block.spread(ours) + of_edges
        return reference.softmax(block, F.leaky_relu(scores, 0.2))

    check(
        lambda theirs, ours, of_edges=None: ops.term_softmax(block, theirs, ours, of_edges, 0.2),
        in_stages,
        (block.num_sources, heads),
        (block.num_destinations, heads),
        *[(block.num_slots, heads)] * has_edge_terms,
    )


@given(widths, st.sampled_from([7, 300]), st.sampled_from([0.0, 0.3]), st.booleans())
def test_a_norm_by_the_first_rows(width, seeds, rate, has_residual):
    ids = torch.arange(300)
    dropout, kept = Dropout(rate, KEY, ids) if rate else None, reference.uniform(KEY, ids, width) >= rate

    def fused(x, weight, bias, onto=None):
        x, mean, variance = ops.mean_and_variance(x, torch.full((seeds,), 1 / seeds), lambda sums: sums)
        scale = weight * variance.rsqrt()
        return ops.scale_relu(x, scale, bias - mean * scale, dropout, onto)

    def plain(x, weight, bias, onto=0):
        variance, mean = torch.var_mean(x[:seeds], 0, correction=0)
        return F.relu((x - mean) / variance.sqrt() * weight + bias) * kept / (1 - rate) + onto

    torch.manual_seed(width)
    check(fused, plain, 5 + torch.randn(300, width), (width,), (width,), *[(300, width)] * has_residual)


def test_a_worker_with_no_rows_takes_the_others_statistics():
    x, others = torch.zeros(0, 3, requires_grad=True), torch.tensor([[1.0] * 3, [5.0] * 3])
    rows, mean, variance = ops.mean_and_variance(x, torch.zeros(0), lambda sums: sums + others)
    assert (mean == 1).all() and (variance == 4).all()
    assert torch.autograd.grad(ops.scale_relu(rows, variance, mean).sum(), x)[0].shape == (0, 3)


@given(widths, st.sampled_from([0.0, 0.05, 1.0]))
def test_a_sparse_table_multiplies_as_a_dense_one(width, density):
    dense, rows = torch.randn(30, 50) * (torch.rand(30, 50) < density), torch.tensor([29, 3, 3, 0]).int()
    entries = dense.nonzero(as_tuple=True)
    table = ops.SparseTable(
        F.pad((dense != 0).sum(1).cumsum(0), (1, 0)), entries[1].int(), dense[entries], 50
    )
    assert torch.equal(table.rows(rows).dense(), dense[rows])
    check(
        lambda weight: table.rows(rows).scaled_to(1.0).times(weight, None),
        lambda weight: F.normalize(dense[rows].double()) @ weight,
        (50, width),
    )


@given(blocks(), heads, widths)
def test_additive_scores(block, heads, width):
    check(
        lambda *args: ops.additive_scores(block, *args, 0.2),
        lambda *args: reference.additive_scores(block, *args, 0.2),
        (block.num_destinations, heads, width),
        (block.num_sources, heads, width),
        (heads, width),
    )


@given(blocks(), widths)
def test_split_own(block, width):
    weights = torch.rand(block.num_slots, 1)
    own_rows = torch.arange(block.num_destinations) if block.own_rows is None else block.own_rows

    def with_own(rows):
        sources, own = ops.split_own(block, rows)
        return ops.aggregate(block, weights, sources) * own

    check(
        with_own,
        lambda rows: reference.aggregate(block, weights.double(), rows) * rows[own_rows],
        (block.num_sources, 1, width),
    )


@given(st.sampled_from([1, 5, 6, 203]), heads, widths, widths, st.sampled_from(["none", "bias", "whole"]))
def test_linear(rows, groups, inputs, outputs, onto):
    start = {"none": [], "bias": [(groups * outputs,)], "whole": [(rows, groups * outputs)]}[onto]
    check(
        lambda x, weight, *start: ops.linear(x, weight, *(tensor.clone() for tensor in start)),
        lambda x, weight, *start: sum(start, (x.transpose(0, 1) @ weight.mT).transpose(0, 1).flatten(1)),
        (rows, groups, inputs),
        (groups, outputs, inputs),
        *start,
    )


@given(st.sampled_from([1, 203]), st.sampled_from([256, 1433]), widths, st.sampled_from([0.0, 0.02]))
def test_linear_on_mostly_zero_inputs(rows, inputs, outputs, density):
    x = torch.randn(rows, inputs) * (torch.rand(rows, inputs) < density)
    x[rows // 3 :: 50] = 1 if rows > 1 else 0  # a few full rows, which the guess of sparsity does not see
    assert importlib.import_module("csa_dist.ops.cpu.sparse_linear").is_sparse(x[:, None])
    check(ops.linear, F.linear, x, (outputs, inputs), (outputs,))


@given(widths, st.sampled_from(["none", "relu", "elu"]), st.sampled_from([0.0, 0.5, 0.1]))
def test_activate(width, activation, rate):
    ids = torch.randint(2**40, (41,))
    dropout = Dropout(rate, KEY, ids) if rate else None
    x = 10 * torch.randn(41, width)
    x[0] = 0
    function = {"none": lambda x: x, "relu": F.relu, "elu": F.elu}[activation]
    kept = (reference.uniform(KEY, ids, width) >= rate) / (1 - rate)
    check(lambda x: ops.activate(x, activation, dropout), lambda x: function(x) * kept, x)


def test_gather_drops_by_id_and_not_by_position():
    table, rows = torch.randn(50, 33), torch.tensor([7, 3, 7], dtype=torch.int32)
    out = ops.gather(table, rows, Dropout(0.5, KEY, rows))
    assert torch.equal(out, reference.activate(table, "none", Dropout(0.5, KEY, rows), rows))
    assert torch.equal(out[0], out[2]) and not torch.equal(out[0] == 0, out[1] == 0)


@given(st.lists(st.integers(0, 2**62), max_size=20), widths)
def test_uniform_draws_are_bit_for_bit_the_same(ids, channels):
    ids = torch.tensor(ids, dtype=torch.int64)
    assert torch.equal(cpu.uniform(KEY, ids, channels), reference.uniform(KEY, ids, channels))


@pytest.mark.parametrize("labor", [False, True])
@given(st.booleans(), st.booleans(), st.sampled_from([None, 1, 4, 200]), st.integers(0, 99))
def test_sample_is_bit_for_bit_the_same(labor, self_loops, padded, fanout, step):
    nodes, key = torch.arange(TOPOLOGY.num_nodes).int(), Draws.at(0, step, 1).key(Purpose.SAMPLING)
    ours = Sampler(TOPOLOGY, self_loops, padded, labor).in_edges(nodes, fanout, key)
    with ops.using_backend("reference"):
        theirs = Sampler(TOPOLOGY, self_loops, padded, labor).in_edges(nodes, fanout, key)
    assert torch.equal(ours.sources, theirs.sources) and torch.equal(ours.edge_ids, theirs.edge_ids)


@pytest.mark.parametrize("activation", ["none", "relu", "elu"])
def test_a_nan_is_passed_on(activation):
    block = Sampler(TOPOLOGY, True).in_edges(torch.tensor([0], dtype=torch.int32))
    scores = torch.zeros(block.num_slots, 1).index_fill(0, torch.tensor(3), torch.nan)
    assert ops.softmax(block, scores).isnan().all()
    assert cpu.activate(scores, activation, None)[3].isnan()


def test_a_buffer_is_reused_only_after_its_last_view_is_gone(monkeypatch):
    monkeypatch.setattr(buffers, "_idle", {})
    first = buffers.empty(1000, 1000)
    address, view = first.data_ptr(), first[5:].numpy()
    del first
    second = buffers.empty(1000, 1000)
    assert second.data_ptr() != address
    del view
    assert buffers.empty(990, 1000).data_ptr() == address
