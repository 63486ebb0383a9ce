"""FAGCN (Bo et al., AAAI 2021): a signed gate in place of softmax, so that neighbours can be subtracted.

    h0   = dropout(ReLU(W dropout(x)))
    h_i' = eps h0_i + sum_j tanh(g_src . h_j + g_dst . h_i) h_j / sqrt(d_i d_j)

Degrees count in-edges, and a source with none sends nothing, as in PyG. A linear classifier follows.
There is one head and no self loop. Between layers, a row is h and then h0.
"""

import torch
from torch import Tensor

from csa_dist import ops
from csa_dist.config.models import FagcnConfig
from csa_dist.models.inputs import Inputs, NodeRows, Rows, Shape
from csa_dist.models.layer import AttentionLayer, dropout
from csa_dist.models.model import AttentionModel
from csa_dist.models.parameters import Linear, glorot
from csa_dist.ops import EMPTY, Block, Draws, Purpose


class FagcnLayer(AttentionLayer):
    shift_invariant = False
    weight_range = (-1.0, 1.0)

    def __init__(self, config: FagcnConfig, index: int) -> None:
        width, last = config.width, index == config.layers - 1
        in_width = 2 * width if index else width
        super().__init__(config, index, 1, in_width, width if last else 2 * width, in_width)
        self.width, self.eps, self.is_last = width, config.residual, last
        self.source_vector = glorot((1, width), 1 + width)
        self.destination_vector = glorot((1, width), 1 + width)

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return {"h": x[:, None, : self.width].contiguous(), "h0": x[:, -self.width :].contiguous()}

    def score(self, inputs: Inputs) -> Tensor:
        shifts = (inputs.own["h"] * self.destination_vector).sum(2)
        return ops.edge_dot(
            inputs.block, self.source_vector[None], inputs.sources["h"]
        ) + inputs.block.spread(shifts)

    def normalise(self, block: Block, scores: Tensor) -> Tensor:
        return scores.tanh() * _coefficients(block)

    def score_for(self, weights: Tensor) -> Tensor:
        return weights.clamp(-1, 1).atanh()

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        h = ops.aggregate(inputs.block, weights, inputs.sources["h"]).squeeze(1) + self.eps * inputs.own["h0"]
        return h if self.is_last else torch.cat([h, inputs.own["h0"]], 1)


def _coefficients(block: Block) -> Tensor:
    """1 / sqrt(d_i d_j), times d_i over the number sampled so that a sampled sum estimates the whole one."""
    if _coefficients not in block.derived:
        present = (block.sources != EMPTY).float()
        own, theirs = (block.graph.degrees(nodes).float() for nodes in (block.nodes, block.slot_nodes))
        scale = block.spread(own.sqrt() / block.total(present).clamp(min=1))
        block.derived[_coefficients] = (present * scale * theirs.rsqrt().nan_to_num(posinf=0))[:, None]
    return block.derived[_coefficients]


class Fagcn(AttentionModel):
    config_class = FagcnConfig
    self_loops = False

    def __init__(self, config: FagcnConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.input = Linear(shape.features, config.width)
        self.stack.extend(FagcnLayer(config, index) for index in range(config.layers))
        self.classifier = Linear(config.width, shape.classes)

    def embed(self, rows: NodeRows, draws: Draws | None) -> Tensor:
        assert rows.nodes is not None
        mask = dropout(self.config.dropout, draws, Purpose.DROPOUT, 0, rows.nodes)
        return ops.activate(self.input(super().embed(rows, draws)), "relu", mask)

    def readout(self, x: Tensor) -> Tensor:
        return self.classifier(x)
