"""What CUDA demands of a captured step, enforced on the CPU.

A graph here is a list of torch's operations and Triton's launches with the very tensors that they were given.
A replay runs no Python of the step, so a value that was baked in at capture shows as a wrong result.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from unittest.mock import Mock, patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only
from triton.runtime.interpreter import InterpretedFunction

aten = torch.ops.aten


class HostRead(AssertionError):
    """On a GPU this would wait for the device, or copy from the host; a capture allows neither."""


def _waits_for_device(op, args, kwargs):
    if op.overloadpacket in (aten.index, aten.index_put, aten.index_put_):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if op is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    return op is aten.lift_fresh.default or {
        torch.Tag.data_dependent_output,
        torch.Tag.dynamic_output_shape,
    } & {*op.tags}


def _refuse(*_, **__):
    raise HostRead("a tensor was handed to the host")


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if _waits_for_device(op, args, kwargs):
            raise HostRead(str(op))
        if op._schema.is_mutable and torch.Tag.inplace_view not in op.tags:
            self.overwritten += [(tensor.data, tensor.clone()) for tensor in tree_leaves(args[0])]
        given = _aliases((args, kwargs))
        result = op(*args, **kwargs)
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append(partial(_run_into, op, *given, _aliases(result)))
        return result


def _aliases(tree):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.data, tree)


def _run_into(op, args, kwargs, results):
    for old, new in zip(tree_leaves(results), tree_leaves(op(*args, **kwargs)), strict=True):
        if old is not None and old.data_ptr() != new.data_ptr():
            old.copy_(new)


@contextmanager
def no_host_reads():
    """Raises HostRead at the first one. Yields the record of all that ran."""
    recorder, launch = _Recorder(), InterpretedFunction.run

    def recorded_launch(kernel, *args, **kwargs):
        with _disable_current_modes():
            recorder.calls.append(partial(launch, kernel, *_aliases(args), **kwargs))
            recorder.calls[-1]()

    with ExitStack() as stack:
        stack.enter_context(patch.object(InterpretedFunction, "run", recorded_launch))
        for method in ("tolist", "numpy", "cpu"):
            stack.enter_context(patch.object(torch.Tensor, method, _refuse))
        yield stack.enter_context(recorder)


class Graph:
    def __init__(self, counts):
        self.counts, self.calls = counts, []

    def replay(self):
        self.counts["replays"] += 1
        for call in self.calls:
            call()


@contextmanager
def _capturing(graph, stream, capture_error_mode):
    with no_host_reads() as recorder:
        yield
    graph.counts["captures"] += 1
    graph.calls = recorder.calls
    for tensor, before in reversed(recorder.overwritten):  # a real capture runs nothing
        tensor.copy_(before)


@contextmanager
def simulated_cuda():
    """Stand in for `torch.cuda`'s graphs and streams. Yields the numbers of captures and replays."""
    counts = {"captures": 0, "replays": 0}
    with patch.multiple(
        torch.cuda,
        CUDAGraph=partial(Graph, counts),
        graph=_capturing,
        Stream=Mock,
        current_stream=Mock,
        stream=nullcontext,
        synchronize=Mock(),
    ):
        yield counts
