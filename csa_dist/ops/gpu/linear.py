"""Matrix products, by cuBLAS. Each group is read and written in place, through strides."""

import torch
from torch import Tensor

from csa_dist.ops.gpu.tiles import row_type

ROWS_IN_A_PART, MOST_PARTS = 1024, 32


def linear(x: Tensor, weight: Tensor, onto: Tensor | None = None) -> Tensor:
    (groups, width), in_place = weight.shape[:2], onto is not None and onto.dim() == 2
    out = onto if onto is not None and in_place else x.new_empty(len(x), groups * width, dtype=row_type(x))
    left, right = x.to(out.dtype).transpose(0, 1), weight.to(out.dtype).transpose(1, 2)
    by_group = out.unflatten(1, (groups, width)).transpose(0, 1)
    start = by_group if onto is None or in_place else onto.to(out.dtype).view(groups, 1, width)
    beta = int(onto is not None)  # at zero, what `out` held is ignored
    if groups == 1:  # cuBLAS then adds a bias on the way out
        torch.addmm(start[0] if start is by_group else start[0, 0], left[0], right[0], beta=beta, out=out)
    else:
        (by_group if start is by_group else by_group.copy_(start)).baddbmm_(left, right, beta=beta)
    return out


def linear_weight_grad(x: Tensor, grad: Tensor) -> Tensor:
    """cuBLAS would leave a group's long sum to a few of the GPU's cores. So rows are dealt out to parts."""
    x, grad = x.to(row_type(x)), grad.to(row_type(x))
    most = min(max(len(x) // ROWS_IN_A_PART, 1), MOST_PARTS)
    parts = max((count for count in range(most // 2 + 1, most + 1) if len(x) % count == 0), default=most)
    whole = len(x) - len(x) % parts
    dealt = (each[:whole].reshape(whole // parts, parts * each.shape[1], each.shape[2]) for each in (x, grad))
    sums = _products(*dealt).unflatten(0, (parts, -1))
    total = sums[0].float() if parts == 1 else sums.sum(0, dtype=torch.float32)
    return total if whole == len(x) else total + _products(x[whole:], grad[whole:])


def _products(x: Tensor, grad: Tensor) -> Tensor:
    return torch.bmm(grad.permute(1, 2, 0), x.transpose(0, 1))
