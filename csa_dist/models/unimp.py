"""UniMP (Shi et al., IJCAI 2021): dot-product attention, with known labels as part of the input.

    x    = LayerNorm(features + embedding of the label, where it may be shown)
    m_i  = sum_j softmax_j(Q x_i . K x_j / sqrt(width)) V x_j       for each head; Q and V have biases
    x_i' = ReLU(LayerNorm(m_i + skip(x_i)))                         hidden layers, heads joined
    x_i' = g skip(x_i) + (1 - g) m_i                                last layer, heads averaged
    g    = sigmoid(w . [m_i, skip(x_i), m_i - skip(x_i)])

K has no bias, since softmax would cancel it.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from csa_dist.config.models import MultiheadConfig, UnimpConfig
from csa_dist.models.inputs import Inputs, NodeRows, Shape
from csa_dist.models.multihead import MappingLayer, MultiheadLayer, MultiheadModel
from csa_dist.models.order import Map, Mapped, Scoring
from csa_dist.models.parameters import HeadsLinear
from csa_dist.ops import Draws


class UnimpLayer(MultiheadLayer, MappingLayer):
    def __init__(self, config: MultiheadConfig, index: int, in_width: int, classes: int) -> None:
        super().__init__(config, index, in_width, classes, projections=3)
        self.query = HeadsLinear(in_width, self.heads, self.width)
        self.key = HeadsLinear(in_width, self.heads, self.width, bias=False)
        self.value = HeadsLinear(in_width, self.heads, self.width)
        self.skip = nn.Linear(in_width, self.out_width) if config.skip else None
        self.gate = nn.Linear(3 * self.out_width, 1, bias=False) if self.is_last and config.skip else None
        self.norm = None if self.is_last else nn.LayerNorm(self.out_width)
        self.activation = "none" if self.is_last else "relu"

    def maps(self) -> dict[str, Map]:
        skip = {"skip": Map(self.skip.weight[None], self.skip.bias)} if self.skip else {}
        return {"queries": self.query.map, "keys": self.key.map, "values": self.value.map} | skip

    def scoring(self, mapped: dict[str, Mapped]) -> Scoring:
        return mapped["keys"].against(mapped["queries"], scale=self.width**-0.5)

    def score(self, inputs: Inputs) -> Tensor:
        return self.scoring(self.mapped(inputs)).scores(inputs.block)

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        mapped = self.mapped(inputs)
        return self._output(partial(mapped["values"].sum, weights, average=self.is_last), mapped)

    def attend(self, inputs: Inputs) -> Tensor:
        mapped = self.mapped(inputs)
        return self._output(
            partial(mapped["values"].attend, self.scoring(mapped), average=self.is_last), mapped
        )

    def _output(self, message_plus: Callable[[Tensor | None], Tensor], mapped: dict[str, Mapped]) -> Tensor:
        root = mapped["skip"].own_joined() if self.skip else None
        if root is not None and self.gate:
            message = message_plus(None)
            share = torch.sigmoid(self.gate(torch.cat([message, root, message - root], 1)))
            return share * root + (1 - share) * message
        return self.norm(message_plus(root)) if self.norm else message_plus(root)


class Unimp(MultiheadModel):
    config_class = UnimpConfig
    layer_class = UnimpLayer
    self_loops = False

    def __init__(self, config: UnimpConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.norm = nn.LayerNorm(shape.features)
        self.label_embedding = (
            nn.Parameter(torch.randn(shape.task.shown_width, shape.features)) if config.label_share else None
        )

    def embed(self, rows: NodeRows, draws: Draws | None) -> Tensor:
        x = super().embed(rows, draws)
        if self.label_embedding is not None:
            x = self.shape.task.embedded(rows.targets, self.label_embedding).float().add_(x)
        return self.norm(x)
