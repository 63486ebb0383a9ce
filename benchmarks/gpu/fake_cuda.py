"""CUDA tensors that have shapes, types and a device but no values, on any build of torch."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensorMode


@contextmanager
def fake_cuda() -> Iterator[torch.device]:
    _lend_cuda_a_device_guard()
    with (
        patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
        patch("torch.cuda.is_bf16_supported", lambda *_: True),
        patch("torch.cuda.default_generators", [torch.Generator()]),
        patch("torch.nn.Module.to", _moved),
        patch("torch._fused_adam_", _with_plain_rate(torch._fused_adam_)),
        patch("torch._fused_adamw_", _with_plain_rate(torch._fused_adamw_)),
        patch("torch.autograd.grad", _gradients),
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        yield torch.device("cuda", 0)


def _lend_cuda_a_device_guard() -> None:
    """Indexing asks for one, and a CPU build of torch has none. The meta device's does nothing."""
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libc10.so"))
    cuda, meta = 1, 14  # c10::DeviceType
    guards = (ctypes.c_void_p * (meta + 1)).in_dll(library, "_ZN3c104impl26device_guard_impl_registryE")
    guards[cuda] = guards[cuda] or guards[meta]


def _with_plain_rate(adam: Any) -> Any:
    """Its form with the learning rate in a tensor has no rule for fake ones."""
    return lambda *tensors, lr, **options: adam(*tensors, lr=1.0, **options)


def _moved(network: nn.Module, device: torch.device) -> nn.Module:
    """`Module.to` cannot move fake tensors."""
    for module in network.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            setattr(module, name, nn.Parameter(parameter.detach().to(device)))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, buffer.to(device))
    return network


@torch.no_grad()
def _gradients(loss: Tensor, leaves: Sequence[Tensor], materialize_grads: bool) -> list[Tensor]:
    """Autograd's own nodes in its own order. Its engine would ask CUDA for a stream."""
    nodes, unseen = set[Any](), [loss.grad_fn]
    while unseen:
        if (node := unseen.pop()) is not None and node not in nodes:
            nodes.add(node)
            unseen += [following for following, _ in node.next_functions]
    arrived: dict[Any, dict[int, Tensor]] = defaultdict(dict, {loss.grad_fn: {0: torch.ones_like(loss)}})
    for node in sorted((n for n in nodes if n.next_functions), key=lambda n: -n._sequence_nr()):
        given = [arrived[node].get(place) for place in range(len(node._input_metadata))]
        for (following, place), grad in _backward(node, given):
            wanted = following._input_metadata[place]
            grad = grad if grad.shape == tuple(wanted.shape) else grad.sum_to_size(wanted.shape)
            grad, earlier = grad.to(wanted.dtype), arrived[following].get(place)
            arrived[following][place] = grad if earlier is None else earlier + grad
    by_leaf = {id(node.variable): arrived[node].get(0) for node in nodes if not node.next_functions}
    return [torch.zeros_like(leaf) if by_leaf.get(id(leaf)) is None else by_leaf[id(leaf)] for leaf in leaves]


def _backward(node: Any, given: list[Tensor | None]) -> list[tuple[tuple[Any, int], Tensor]]:
    edges, is_python = node.next_functions, hasattr(node, "needs_input_grad")
    found = node.apply(*given) if is_python else node(*given)
    found = found if isinstance(found, tuple) else (found,)
    if is_python:  # it answers for each argument, tensor or not
        found = [grad for grad, needed in zip(found, node.needs_input_grad, strict=True) if needed]
        edges = [edge for edge in edges if edge[0] is not None]
    return [(edge, grad) for edge, grad in zip(edges, found, strict=True) if edge[0] and grad is not None]
