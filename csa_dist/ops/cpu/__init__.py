"""The kernels of `reference.py` for CPUs, in Numba, and a fused `attend`."""

from csa_dist.ops.cpu.activate import activate, activate_backward, uniform
from csa_dist.ops.cpu.additive import additive_scores, additive_scores_backward
from csa_dist.ops.cpu.attend import attend, attend_backward
from csa_dist.ops.cpu.buffers import zeros
from csa_dist.ops.cpu.edges import aggregate, edge_dot
from csa_dist.ops.cpu.linear import linear, linear_weight_grad
from csa_dist.ops.cpu.sample import sample
from csa_dist.ops.cpu.scatter import scatter
from csa_dist.ops.cpu.softmax import softmax, softmax_backward
from csa_dist.ops.cpu.sparse_linear import is_sparse

__all__ = [
    "activate",
    "activate_backward",
    "additive_scores",
    "additive_scores_backward",
    "aggregate",
    "attend",
    "attend_backward",
    "edge_dot",
    "is_sparse",
    "linear",
    "linear_weight_grad",
    "sample",
    "scatter",
    "softmax",
    "softmax_backward",
    "uniform",
    "zeros",
]
