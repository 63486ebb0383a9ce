"""Matrix products, by cuBLAS. Each group is read and written in place, through strides."""

import torch
from torch import Tensor

from csa_dist.ops.gpu.tiles import row_type

LONG_SUM = 4096
"""From this many rows a weight gradient is taken by group, so that cuBLAS splits each sum over the GPU."""


def linear(x: Tensor, weight: Tensor, onto: Tensor | None = None) -> Tensor:
    groups, width = weight.shape[:2]
    in_place = onto is not None and onto.dim() == 2
    out = onto if onto is not None and in_place else x.new_empty(len(x), groups * width, dtype=row_type(x))
    if onto is not None and not in_place:
        out.copy_(onto)
    left, right = x.to(out.dtype).transpose(0, 1), weight.to(out.dtype).transpose(1, 2)
    beta = int(onto is not None)  # at zero, what `out` held is ignored
    if groups == 1:
        out.addmm_(left[0], right[0], beta=beta)
    else:
        out.unflatten(1, (groups, width)).transpose(0, 1).baddbmm_(left, right, beta=beta)
    return out


def linear_weight_grad(x: Tensor, grad: Tensor) -> Tensor:
    left, right = grad.to(row_type(x)).permute(1, 2, 0), x.to(row_type(x)).transpose(0, 1)
    if len(x) < LONG_SUM:
        return torch.bmm(left, right).float()
    return torch.stack([a @ b for a, b in zip(left, right, strict=True)]).float()
