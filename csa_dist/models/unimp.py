"""UniMP (Shi et al., IJCAI 2021): dot-product attention, with known labels as part of the input.

    x    = LayerNorm(features + embedding of the label, where it may be shown)
    m_i  = sum_j softmax_j(Q x_i . K x_j / sqrt(width)) V x_j       for each head; Q and V have biases
    x_i' = ReLU(LayerNorm(m_i + skip(x_i)))                         hidden layers, heads joined
    x_i' = g skip(x_i) + (1 - g) m_i                                last layer, heads averaged
    g    = sigmoid(w . [m_i, skip(x_i), m_i - skip(x_i)])

K has no bias, since softmax would cancel it. K folds into the query and V moves outside the sum, as in GAT.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.schema import ModelConfig
from csa_dist.models.base import Inputs, Rows, Shape
from csa_dist.models.multihead import MultiheadLayer, MultiheadModel
from csa_dist.models.parameters import HeadsLinear, Linear
from csa_dist.ops import Draws


class UnimpLayer(MultiheadLayer):
    def __init__(self, config: ModelConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes, projections=3)
        self.query = HeadsLinear(in_width, self.heads, self.width)
        self.key = HeadsLinear(in_width, self.heads, self.width, bias=False)
        self.value = HeadsLinear(in_width, self.heads, self.width)
        self.skip = Linear(in_width, self.out_width) if config.skip else None
        self.gate = nn.Linear(3 * self.out_width, 1, bias=False) if self.is_last and config.skip else None
        self.norm = None if self.is_last else nn.LayerNorm(self.out_width)
        self.activation = "none" if self.is_last else "relu"

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        if not project_first:
            return {"x": x.unsqueeze(1)}
        rows = {"queries": self.query(x), "keys": self.key(x), "values": self.value(x)}
        return rows | ({"root": self.skip(x)} if self.skip else {})

    def score(self, inputs: Inputs) -> Tensor:
        if "x" in inputs.sources:
            return ops.edge_dot(inputs.block, self._folded_queries(inputs), inputs.sources["x"])
        return ops.edge_dot(inputs.block, inputs.own["queries"], inputs.sources["keys"]) * self.width**-0.5

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        block = inputs.block
        if "x" in inputs.sources:
            return self._project(
                inputs, ops.aggregate(block, weights, inputs.sources["x"]), block.total(weights)
            )
        message = self.merge_heads(ops.aggregate(block, weights, inputs.sources["values"]))
        return self._output(message, inputs.own.get("root"))

    def attend(self, inputs: Inputs) -> Tensor:
        if "x" not in inputs.sources:
            return super().attend(inputs)
        block, queries = inputs.block, self._folded_queries(inputs)
        no_shifts = torch.zeros(queries.shape[:2], device=queries.device)
        sums = ops.attend(block, queries, inputs.sources["x"], no_shifts, slope=1.0)
        return self._project(inputs, sums, no_shifts + (block.graph.degrees(block.nodes) > 0)[:, None])

    def _folded_queries(self, inputs: Inputs) -> Tensor:
        """K^T Q x_i / sqrt(width): what meets x_j itself."""
        own, keys = inputs.own["x"].squeeze(1), self.key.by_head.mT * self.width**-0.5
        if self.in_width < 2 * self.width:  # one product with K^T Q is then cheaper than two
            bias = keys @ self.query.bias.view(self.heads, self.width, 1)
            folded = ops.linear(own, (keys @ self.query.by_head).flatten(0, 1), bias.flatten())
        else:
            folded = ops.linear(self.query(own), keys)
        return folded.unflatten(1, (self.heads, self.in_width))

    def _project(self, inputs: Inputs, sums: Tensor, masses: Tensor) -> Tensor:
        root = self.skip(inputs.own["x"].squeeze(1)) if self.skip else None
        onto, root = (None, root) if self.gate else (root, None)
        return self._output(self.project_sums(sums, masses, self.value, onto), root)

    def _output(self, message: Tensor, root: Tensor | None) -> Tensor:
        if root is not None and self.gate:
            share = torch.sigmoid(self.gate(torch.cat([message, root, message - root], 1)))
            return share * root + (1 - share) * message
        message = message if root is None else message + root
        return self.norm(message) if self.norm else message


class Unimp(MultiheadModel):
    layer_class = UnimpLayer
    self_loops = False
    takes_labels = True

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.norm = nn.LayerNorm(shape.features)
        self.label_embedding = (
            nn.Parameter(torch.randn(shape.classes, shape.features)) if config.label_share else None
        )

    def reads_in_place(self, training: bool) -> bool:
        return False

    def embed(self, features: ops.Table, nodes: Tensor | None, draws: Draws | None) -> Tensor:
        x = super().embed(features, nodes, draws)
        if self.label_embedding is not None:
            assert self.visible_labels is not None
            labels = self.visible_labels[nodes]
            if labels.dim() == 2:
                x = ops.linear(labels.clamp(min=0).float(), self.label_embedding.T, x)
            else:
                x = F.embedding(labels + 1, F.pad(self.label_embedding, (0, 0, 1, 0)), padding_idx=0).add_(x)
        return self.norm(x)
