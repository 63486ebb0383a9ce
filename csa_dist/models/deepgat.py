"""A GAT with the parts that tuned GNNs owe their scores to (Luo, Shi and Wu, NeurIPS 2024).

    h_i  = Encoder(features, summaries, and the label where it may be shown)
    e_ij = LeakyReLU(a_src . W h_j + a_dst . W h_i + a_edge . c_ij)    by head; c_ij: the edge's columns
    m_i  = W_root h_i + sum_j softmax_j(e_ij) (W h_j + W_edge c_ij) + w log(1 + degree_i)
    h_i' = dropout(ReLU(Norm(m_i))), plus h_i if there are residuals
    out  = W_out h_i + b

A node has a path of its own, and so no self loop. Attention is a mean, which cannot count: hence the degree.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.models import DeepGatConfig
from csa_dist.models.encoder import Encoder
from csa_dist.models.gat import SLOPE
from csa_dist.models.inputs import Inputs, NodeRows, Rows, Shape
from csa_dist.models.model import AttentionModel
from csa_dist.models.multihead import MappingLayer
from csa_dist.models.norms import NORMS
from csa_dist.models.order import Map
from csa_dist.models.parameters import HeadsLinear, Linear, glorot
from csa_dist.ops import Draws, Dropout


class DeepGatLayer(MappingLayer):
    def __init__(self, config: DeepGatConfig, index: int, edge_width: int) -> None:
        heads, width = config.heads, config.heads * config.width
        super().__init__(config, index, heads, width, width, (1 + config.skip) * width)
        self.dropout, self.has_residual = config.dropout, config.residuals
        self.value = HeadsLinear(width, heads, config.width, bias=False)
        self.root = nn.Linear(width, width, bias=False) if config.skip else None
        self.vectors = glorot((heads, 2, config.width), 1 + config.width)  # a_src, then a_dst
        self.edge_value = HeadsLinear(edge_width, heads, config.width, bias=False) if edge_width else None
        self.edge_vector = nn.Parameter(torch.zeros(heads, edge_width)) if edge_width else None
        self.degree = nn.Parameter(torch.zeros(width, 1))
        self.norm = NORMS[config.norm](width)

    def maps(self) -> dict[str, Map]:
        return {"values": self.value.map} | ({"root": Map(self.root.weight[None])} if self.root else {})

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        """A score needs only one number from each end, so those are computed once for each node."""
        folded = (self.vectors @ self.value.map.weight).transpose(0, 1).flatten(0, 1)
        return super().encode(x, project_first) | {"x": x[:, None], "terms": F.linear(x, folded).float()}

    def score(self, inputs: Inputs) -> Tensor:
        return ops.term_scores(inputs.block, *self._terms(inputs), SLOPE)

    def attention(self, inputs: Inputs) -> Tensor:
        return ops.term_softmax(inputs.block, *self._terms(inputs), SLOPE)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        mapped, block = self.mapped(inputs), inputs.block
        out = mapped["values"].sum(weights, mapped["root"].own_joined() if self.root else None, average=False)
        if self.edge_value:
            edge_sums = ops.aggregate(block.over_own_slots, weights, block.edge_rows[:, None])
            out = ops.linear(edge_sums, self.edge_value.map.weight, out)
        return ops.linear(block.log_degrees, self.degree, out)

    def finish(self, combined: Tensor, inputs: Inputs, mask: Dropout | None) -> Tensor:
        residual = inputs.own["x"].squeeze(1) if self.has_residual else None
        return self.norm(combined, inputs.cohort, mask, residual)

    def _terms(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor | None]:
        of_edges = (
            None if self.edge_vector is None else F.linear(inputs.block.edge_rows, self.edge_vector).float()
        )
        return inputs.sources["terms"][:, : self.heads], inputs.own["terms"][:, self.heads :], of_edges


class DeepGat(AttentionModel):
    config_class = DeepGatConfig
    self_loops = False
    reads_edge_columns = True
    reads_sparse_features = True

    def __init__(self, config: DeepGatConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        width = config.heads * config.width
        self.encoder = Encoder(config, shape, width)
        self.stack.extend(DeepGatLayer(config, index, shape.edge_features) for index in range(config.layers))
        self.head = Linear(width, shape.classes)

    def embed(self, rows: NodeRows, draws: Draws | None) -> Tensor:
        return self.encoder(rows, draws)

    def floats_to_embed(self, is_dense: bool) -> int:
        features = self.shape.features * (is_dense and self.encoder.features is not None)
        return 2 * (features + len(self.encoder.places) + len(self.encoder.bias))

    def readout(self, x: Tensor) -> Tensor:
        return self.head(x)
