"""The few operations that every model is made of, each as reference (torch), CPU (Numba) and GPU (Triton)."""

from csa_dist.ops.backend import backend_for, kernels, using_backend
from csa_dist.ops.block import EMPTY, Block, Topology
from csa_dist.ops.dense import Activation, activate, gather, linear, linear_cost, uniform
from csa_dist.ops.draws import Draws, Dropout, Purpose
from csa_dist.ops.sparse import (
    additive_scores,
    aggregate,
    attend,
    edge_dot,
    edge_scores,
    few_rows,
    softmax,
    split_own,
)

__all__ = [
    "EMPTY",
    "Activation",
    "Block",
    "Draws",
    "Dropout",
    "Purpose",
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
    "softmax",
    "split_own",
    "uniform",
    "using_backend",
]
