"""The Triton kernels against the reference, under Triton's interpreter."""

import mmap
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from csa_dist import ops
from csa_dist.ops import EMPTY, Block, Topology, check, reference
from csa_dist.ops.check import KEY, relative_error
from tests.examples import CPU

pytest.importorskip("triton")
from csa_dist.ops import gpu

SHAPES = {"narrow": (3, 20, 300), "one channel": (1, 1, 256), "wider than a tile": (2, 131, 7)}


@pytest.fixture(autouse=True, scope="module")
def poisoned_memory():
    """Fresh tensors hold NaN or the largest integer, so an element that no kernel wrote is noticed."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def graph_with(degrees):
    offsets = torch.tensor([0, *np.cumsum(degrees)])
    generator = torch.Generator().manual_seed(0)
    return Topology(
        offsets, torch.randint(len(degrees), (sum(degrees),), generator=generator, dtype=torch.int32)
    )


def whole_block(degrees):
    graph, nodes = graph_with(degrees), torch.arange(len(degrees), dtype=torch.int32)
    return Block(graph, nodes, graph.offsets, graph.neighbours, torch.arange(graph.num_edges), None, nodes)


def drawn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


def test_every_kernel_of_the_reference_is_here():
    defined = {
        name
        for name, value in vars(reference).items()
        if getattr(value, "__module__", "") == reference.__name__
    }
    assert {name for name in defined if not name.startswith("_")} == set(gpu.__all__)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", check.cases(1, 1))
def test_outputs_and_gradients_match_the_reference(name, shape):
    assert check.compare(*check.cases(*SHAPES[shape])[name], CPU, "gpu") < 2e-5


def test_a_hub_of_20000_is_summed_in_a_few_hundred_turns(monkeypatch):
    import triton.language as tl
    from triton.runtime.interpreter import interpreter_builder

    block, loads, load = whole_block([3, 20_000, 0, 2]), [], interpreter_builder.create_masked_load
    weights, values = drawn(block.num_slots, 1).detach(), drawn(4, 1, 5).detach()

    def counted(pointers, *args, **kwargs):
        if pointers.get_element_ty() == tl.float32:
            loads.append(interpreter_builder.grid_idx)
        return load(pointers, *args, **kwargs)

    monkeypatch.setattr(interpreter_builder, "create_masked_load", counted)
    found = gpu.aggregate(block, weights, values)
    assert relative_error(found, reference.aggregate(block, weights.double(), values.double())) < 1e-5
    assert 128 < loads.count((0, 0, 0)) < 1000  # the first program of each of the two kernels


@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 1, 127, 128, 129, 256]), min_size=1, max_size=4))
def test_sums_wherever_windows_fall(degrees):
    block = whole_block(degrees)
    weights, values = drawn(block.num_slots, 2).detach(), drawn(len(degrees), 1, 3).detach()
    assert check.compare(ops.aggregate, (block, weights, values), CPU, "gpu") < 2e-5


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=12),
    st.none() | st.integers(1, 18),
    st.booleans(),
    st.integers(0, 3),
    st.none() | st.integers(0, 2**32 - 1),
    st.booleans(),
)
def test_the_sampler_draws_what_the_reference_draws(degrees, fanout, self_loops, spare, key, by_source):
    graph, nodes = graph_with(degrees), torch.arange(len(degrees), dtype=torch.int32).flip(0)
    offsets = torch.tensor([0, *np.cumsum([min(d, fanout or d) + self_loops + spare for d in degrees[::-1]])])
    arguments = (
        graph,
        nodes,
        offsets,
        int(offsets[-1]),
        self_loops,
        fanout,
        None if key is None else torch.tensor([key]),
        by_source,
    )
    for found, expected in zip(gpu.sample(*arguments), reference.sample(*arguments), strict=True):
        assert torch.equal(found, expected)


def test_softmax_of_extreme_and_absent_scores():
    block = whole_block([2, 2, 70, 2])
    block = replace(
        block, sources=torch.cat([block.sources[:-2], torch.full((2,), EMPTY, dtype=torch.int32)])
    )
    scores = torch.tensor([1e4, -1e4, -torch.inf, -torch.inf, *np.linspace(-500, 500, 70).tolist(), 1, 2])[
        :, None
    ]
    torch.testing.assert_close(gpu.softmax(block, scores), reference.softmax(block, scores))


@pytest.mark.parametrize("activation", ["none", "relu", "elu"])
def test_a_nan_is_not_hidden(activation):
    assert gpu.activate(torch.tensor([[torch.nan]]), activation, None).isnan().all()


def test_bf16_rows_are_summed_in_fp32():
    block = whole_block([300])
    with torch.autocast("cpu", torch.bfloat16):
        total = gpu.aggregate(block, torch.ones(300, 1), torch.ones(1, 1, 4, dtype=torch.bfloat16))
    assert total.dtype == torch.bfloat16
    assert (total == 300).all()  # a sum in bf16 would stop at 256


def test_a_long_weight_gradient():
    x, grad = drawn(5000, 2, 3).detach(), drawn(5000, 2, 4).detach()
    assert relative_error(gpu.linear_weight_grad(x, grad), reference.linear_weight_grad(x, grad)) < 1e-5


def untouched(count, dtype):
    """Zeros that take no memory until they are written."""
    return torch.frombuffer(mmap.mmap(-1, count * dtype.itemsize, mmap.MAP_PRIVATE), dtype=dtype)


def test_addresses_past_32_bits():
    rows = 2**24 + 2
    table = untouched(rows * 128, torch.bfloat16).view(rows, 1, 128)
    table[-1] = 3
    last = torch.tensor([rows - 1], dtype=torch.int32)
    block = replace(whole_block([1]), sources=last)
    assert (gpu.aggregate(block, torch.ones(1, 1), table) == 3).all()
    assert gpu.edge_dot(block, torch.ones(1, 1, 128), table) == 3 * 128
    assert (gpu.activate(table[:, 0], "none", None, last) == 3).all()

    graph = Topology(torch.tensor([0, 2**31, 2**31 + 9]), untouched(2**31 + 9, torch.int32))
    graph.neighbours[-9:] = 1
    arguments = graph, torch.tensor([0, 1], dtype=torch.int32), torch.tensor([0, 4, 8]), 8, True, 3, KEY
    for found, expected in zip(gpu.sample(*arguments), reference.sample(*arguments), strict=True):
        assert torch.equal(found, expected)
