"""Which kernels run: Numba for tensors on the CPU, Triton for tensors on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Literal

from torch import Tensor

Backend = Literal["reference", "cpu", "gpu"]
_forced: list[Backend] = []


@cache
def _load(name: Backend) -> ModuleType:
    return import_module(f"csa_dist.ops.{name}")


def backend_for(tensor: Tensor) -> Backend:
    return _forced[-1] if _forced else "gpu" if tensor.is_cuda else "cpu"


def kernels(tensor: Tensor) -> ModuleType:
    """The kernels for a tensor's device. `reference.py` lists and defines them."""
    return _load(backend_for(tensor))


@contextmanager
def using_backend(name: Backend) -> Iterator[None]:
    """Run everything on one set of kernels, to check it against another."""
    _forced.append(name)
    try:
        yield
    finally:
        _forced.pop()
