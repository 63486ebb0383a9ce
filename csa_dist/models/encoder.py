"""From a node's features, summaries and shown label to a hidden row."""

import torch
from torch import Tensor, nn

from csa_dist import ops
from csa_dist.config.models import DeepGatConfig
from csa_dist.models.inputs import NodeRows, Shape
from csa_dist.models.layer import dropout
from csa_dist.ops import Draws, Purpose

LENGTH = 3.0
"""Each row of features is scaled to this length, whatever its units."""


class Encoder(nn.Module):
    """dropout(ReLU(W x + W_s bins(summaries) + the label's embedding + b)).

    A summary with many values is cut into bins of equal share. Its channel for a bin rises from 0 to 1 across
    that bin (Gorishniy et al., NeurIPS 2022), so a linear map can give it any shape, as a tree can.
    """

    places: Tensor
    slopes: Tensor
    starts: Tensor

    def __init__(self, config: DeepGatConfig, shape: Shape, width: int) -> None:
        super().__init__()
        self.config, self.task, summariser = config, shape.task, shape.summariser
        graded = set(summariser.graded if summariser else ())
        bins = [
            config.bins if place in graded else 1 for place in range(summariser.width if summariser else 0)
        ]
        channels = [(place, count, each) for place, count in enumerate(bins) for each in range(count)]
        places, slopes, starts = torch.tensor(channels, dtype=torch.int64).view(-1, 3).T
        for name, constant in (("places", places), ("slopes", slopes.float()), ("starts", starts.float())):
            self.register_buffer(name, constant.contiguous(), persistent=False)
        reads_features = not (summariser and summariser.covers_features)
        self.features = _weight(shape.features, width) if reads_features else None
        self.summaries = _weight(len(channels), width) if channels else None
        self.labels = nn.Parameter(torch.zeros(shape.task.shown_width, width)) if config.label_share else None
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, rows: NodeRows, draws: Draws | None) -> Tensor:
        assert rows.nodes is not None
        x: Tensor = self.bias
        rate, nodes = self.config.input_dropout, rows.nodes
        if self.features is not None:
            x = rows.times(self.features, x, LENGTH, dropout(rate, draws, Purpose.INPUT_DROPOUT, 0, nodes))
        if self.summaries is not None:
            binned = rows.once("bins", lambda: self._binned(rows))
            mask = dropout(rate, draws, Purpose.SUMMARY_DROPOUT, 0, nodes)
            x = ops.linear(ops.activate(binned, "none", mask), self.summaries.T, x)
        if self.labels is not None:
            x = x + self.task.embedded(rows.targets, self.labels)
        return ops.activate(x, "relu", dropout(self.config.dropout, draws, Purpose.ENCODER_DROPOUT, 0, nodes))

    def _binned(self, rows: NodeRows) -> Tensor:
        assert rows.summaries is not None
        ranks = ops.gather(rows.summaries, rows.nodes).float()
        ranks = ranks.index_select(1, self.places) if len(self.places) > ranks.shape[1] else ranks
        return torch.addcmul(-0.5 - self.starts, ranks, self.slopes).clamp_(-0.5, 0.5)


def _weight(inputs: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(inputs, width).uniform_(-(inputs**-0.5), inputs**-0.5))
