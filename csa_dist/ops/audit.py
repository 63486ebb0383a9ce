"""Compare each kernel that some work launches with the reference, on that launch's own inputs.

A whole step in bf16 differs from one in fp32 by as much as a fault would: rounding moves a few ReLUs across
zero, and each changes a gradient wholly. One kernel, given the same inputs, differs by one rounding.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from csa_dist.ops import reference
from csa_dist.ops.backend import wrapping_kernels
from csa_dist.ops.check import moved, relative_errors, worst

UNCHECKED = ("fuses_attention", "zeros")
PRODUCTS = ("linear", "linear_weight_grad")
"""These round their inputs first."""


@contextmanager
def auditing(device: torch.device) -> Iterator[dict[str, float]]:
    """Yields each kernel's worst relative error so far."""
    errors: dict[str, float] = {}
    with wrapping_kernels(partial(_audited, errors, device.type)):
        yield errors


def _audited(
    errors: dict[str, float], device: str, name: str, kernel: Callable[..., Any], *given: Any
) -> Any:
    if name in UNCHECKED:
        return kernel(*given)
    is_rounded = name in PRODUCTS and torch.is_autocast_enabled(device)
    copies = [_copy(each, torch.get_autocast_dtype(device) if is_rounded else None) for each in given]
    result = kernel(*given)
    with torch.autocast("cpu", enabled=False):
        expected = getattr(reference, name)(*copies)
    pairs = (_tensors(given), _tensors(copies)) if result is None else (_tensors(result), _tensors(expected))
    errors[name] = worst([errors.get(name, 0.0), *relative_errors(*pairs)])
    return result


def _copy(value: Any, rounded_to: torch.dtype | None) -> Any:
    if not isinstance(value, Tensor):
        return moved(value, torch.device("cpu"))
    copy = value.detach().to("cpu", rounded_to or value.dtype, copy=True)
    return copy.float() if copy.dtype == torch.bfloat16 else copy


def _tensors(values: Any) -> list[Tensor]:
    return [values] if isinstance(values, Tensor) else [each for each in values if isinstance(each, Tensor)]
