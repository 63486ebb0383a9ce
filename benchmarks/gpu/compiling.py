"""Compile Triton's kernels for a GPU that is not here.

Triton chooses between compiler and interpreter when it is imported, so tests do this in a process of their
own. The real launchers run, so the compiler gets the constants and alignments that it would get on a GPU.
"""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget


class _Address:
    """All that the compiler asks of a tensor. A fake one has no address."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.dtype, self._offset = tensor.dtype, tensor.storage_offset() * tensor.element_size()

    def data_ptr(self) -> int:
        return int(self._offset)


@contextmanager
def compiling(
    capability: int, on_launch: Callable[[str, dict[str, Any]], object] = lambda *_: None
) -> Iterator[dict]:
    """Launches compile and do not run. Yields the compiled kernels, by hash."""
    target, run, compiled = GPUTarget("cuda", capability, 32), triton.JITFunction.run, {}
    driver = SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)

    def compile_only(self: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
        arguments = dict(zip(self.arg_names, args, strict=False)) | kwargs
        on_launch(self.__name__, arguments)
        plain = {name: _Address(x) if isinstance(x, torch.Tensor) else x for name, x in arguments.items()}
        kernel = run(self, grid=grid, warmup=True, **plain)
        compiled[kernel.hash] = kernel

    with patch.object(triton.JITFunction, "run", compile_only):
        yield compiled


def registers_and_spills(kernel: Any) -> tuple[int, int]:
    """For each thread; spills are in bytes."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return int(usage["REG"]), int(usage["STACK"]) + int(usage["LOCAL"])
