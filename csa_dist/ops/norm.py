"""The differentiable parts of a norm whose statistics span the workers, and the work that follows it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from csa_dist.ops.backend import backend_for, kernels
from csa_dist.ops.dense import activate
from csa_dist.ops.draws import Dropout


def mean_and_variance(x: Tensor, weights: Tensor, summed: Callable[[Tensor], Tensor]) -> tuple[Tensor, ...]:
    """Return x, and the statistics of its first rows under `weights`, which sum to 1 over all workers.

    `summed` adds a tensor up over the workers, here and for the gradient. Go on with the returned x: the
    statistics' gradient is added to its own in place.
    """
    return _Statistics.apply(x, weights, summed)


def scale_relu(
    x: Tensor, scale: Tensor, shift: Tensor, dropout: Dropout | None = None, onto: Tensor | None = None
) -> Tensor:
    """dropout(ReLU(x * scale + shift)) + onto, for a scale and a shift by channel."""
    if backend_for(x) == "cpu":
        return _ScaleRelu.apply(x, scale, shift, dropout, onto)
    out = activate(torch.addcmul(shift, x, scale), "relu", dropout)
    return out if onto is None else out + onto


class _Statistics(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weights: Tensor, summed: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, ...]:
        ctx.kernels, ctx.summed = kernels(x), summed
        mean, square = summed(ctx.kernels.moments(x, weights))
        mean, variance = mean.float(), (square - mean * mean).clamp(min=0).float()
        ctx.save_for_backward(x, weights, mean)
        return x.view_as(x), mean, variance

    @staticmethod
    def backward(
        ctx: Any, grad: Tensor, grad_mean: Tensor, grad_variance: Tensor
    ) -> tuple[Tensor | None, ...]:
        (x, weights, mean), grad = ctx.saved_tensors, grad.contiguous()
        grad_mean, grad_variance = ctx.summed(torch.stack([grad_mean, grad_variance]))
        ctx.kernels.moments_backward_(
            x, weights, grad_mean - 2 * mean * grad_variance, 2 * grad_variance, grad
        )
        return grad, None, None


class _ScaleRelu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, dropout: Dropout | None, onto: Tensor | None
    ) -> Tensor:
        ctx.kernels, ctx.dropout = kernels(x), dropout
        ctx.save_for_backward(x, scale, shift)
        return ctx.kernels.scale_relu(x, scale, shift, dropout, onto)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.kernels.scale_relu_backward(*ctx.saved_tensors, ctx.dropout, grad)
        return *gradients, None, grad if ctx.needs_input_grad[4] else None
