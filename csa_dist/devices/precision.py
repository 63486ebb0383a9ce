"""`train.gpu_precision`. Weights, gradients, attention scores, all sums and CSA's effect are fp32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision == "tf32", matmul.allow_bf16_reduced_precision_reduction
    matmul.allow_tf32, matmul.allow_bf16_reduced_precision_reduction = precision == "tf32", False
    try:
        # A cached cast of a weight would be captured once, and then never follow the weight.
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False):
            yield
    finally:
        matmul.allow_tf32, matmul.allow_bf16_reduced_precision_reduction = before
