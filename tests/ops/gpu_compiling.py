"""Compile the kernels for a GPU that is not here: python -m tests.ops.gpu_compiling CAPABILITY.

A process of its own, because Triton chooses between compiler and interpreter when it is imported. The real
launchers run, so the compiler gets the constants and alignments that it would get on a GPU.
"""

import json
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from csa_dist.ops import check


@contextmanager
def compiling(capability):
    """Launches compile and do not run. Yields the compiled kernels, by hash."""
    target, run, compiled = GPUTarget("cuda", capability, 32), triton.JITFunction.run, {}
    driver = SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)

    def compile_only(self, *args, warmup, **kwargs):
        kernel = run(self, *args, warmup=True, **kwargs)
        compiled[kernel.hash] = kernel

    with patch.object(triton.JITFunction, "run", compile_only):
        yield compiled


if __name__ == "__main__":
    with compiling(int(sys.argv[1])) as kernels:
        first_case = {}
        for name, case in check.cases(heads=4, width=100).items():
            if name == "sparse rows":  # it indexes by the sampler's result, and has no kernel of its own
                continue
            with torch.autocast("cpu", enabled="padded" in name):
                check.compare(*case, torch.device("cpu"), "gpu")
            first_case = dict.fromkeys(kernels, name) | first_case
    summary = [
        {
            "name": each.name,
            "case": first_case[key],
            "ptx": each.asm["ptx"],
            "binary_bytes": len(each.asm["cubin"]),
        }
        for key, each in kernels.items()
    ]
    print(json.dumps(summary))
