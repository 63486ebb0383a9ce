"""The few operations that every model is made of, each as reference (torch), CPU (Numba) and GPU (Triton)."""

from csa_dist.ops.backend import backend_for, kernels, using_backend
from csa_dist.ops.block import EMPTY, Block, Topology
from csa_dist.ops.dense import Activation, activate, gather, linear, linear_cost, scaled_to, uniform, widened
from csa_dist.ops.draws import Draws, Dropout, Purpose
from csa_dist.ops.norm import mean_and_variance, scale_relu
from csa_dist.ops.sparse import (
    additive_scores,
    aggregate,
    attend,
    edge_dot,
    edge_scores,
    few_rows,
    softmax,
    split_own,
    term_scores,
    term_softmax,
)
from csa_dist.ops.table import SparseRows, SparseTable

__all__ = [
    "EMPTY",
    "Activation",
    "Block",
    "Draws",
    "Dropout",
    "Purpose",
    "SparseRows",
    "SparseTable",
    "Topology",
    "activate",
    "additive_scores",
    "aggregate",
    "attend",
    "backend_for",
    "edge_dot",
    "edge_scores",
    "few_rows",
    "gather",
    "kernels",
    "linear",
    "linear_cost",
    "mean_and_variance",
    "scale_relu",
    "scaled_to",
    "softmax",
    "split_own",
    "term_scores",
    "term_softmax",
    "uniform",
    "using_backend",
    "widened",
]
