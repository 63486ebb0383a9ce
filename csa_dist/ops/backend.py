"""Which kernels run: Numba for tensors on the CPU, Triton for tensors on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import torch
from torch import Tensor

Backend = Literal["reference", "cpu", "gpu"]
Wrapper = Callable[..., Any]
"""Called in place of a kernel, with its name, the kernel itself and its arguments."""
_forced: list[Backend] = []
_wrappers: list[Wrapper] = []


@cache
def _load(name: Backend) -> ModuleType:
    return import_module(f"csa_dist.ops.{name}")


def backend_for(tensor: Tensor) -> Backend:
    return _forced[-1] if _forced else "gpu" if tensor.is_cuda else "cpu"


def kernels(tensor: Tensor) -> Any:
    """The kernels for a tensor's device. `reference.py` lists and defines them."""
    name, device = backend_for(tensor), tensor.device.type
    found: Any = _load(name)
    for wrapper in _wrappers:
        found = _Wrapped(found, wrapper)
    if name == "gpu" and torch.is_autocast_enabled(device):
        # They keep the precision that they were fetched under, so a gradient is taken in its output's.
        autocast = torch.autocast(device, torch.get_autocast_dtype(device), cache_enabled=False)
        return _Wrapped(found, autocast(lambda _, kernel, *given: kernel(*given)))
    return found


class _Wrapped:
    def __init__(self, kernels: Any, wrapper: Wrapper) -> None:
        self._kernels, self._wrapper = kernels, wrapper

    def __getattr__(self, name: str) -> Any:
        return partial(self._wrapper, name, getattr(self._kernels, name))


@contextmanager
def wrapping_kernels(wrapper: Wrapper) -> Iterator[None]:
    _wrappers.append(wrapper)
    try:
        yield
    finally:
        _wrappers.pop()


@contextmanager
def using_backend(name: Backend) -> Iterator[None]:
    """Run everything on one set of kernels, to check it against another."""
    _forced.append(name)
    try:
        yield
    finally:
        _forced.pop()
