"""Compile the kernels for a GPU that is not here: python -m tests.ops.gpu_compiling CAPABILITY.

A process of its own, because Triton chooses between compiler and interpreter when it is imported.
"""

import json
import sys

import torch

from benchmarks.gpu.compiling import compiling
from csa_dist.ops import check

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
