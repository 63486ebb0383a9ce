"""Models that use torch's own modules, keys of their own, and the stack."""

import torch
from torch import nn

from csa_dist.models import MultiheadConfig
from csa_dist.models.gat import Gat, GatLayer


class TorchConfig(MultiheadConfig):
    noise: float = 0.5
    width: int = 7


class TorchLayer(GatLayer):
    def __init__(self, config, index, in_width, classes):
        super().__init__(config, index, in_width, classes)
        self.after = nn.Sequential(nn.BatchNorm1d(self.out_width), nn.Dropout(config.noise))

    def combine(self, inputs, weights):
        return self.after(super().combine(inputs, weights))

    def attend(self, inputs):
        return self.after(super().attend(inputs))


class WithTorchModules(Gat):
    config_class, layer_class = TorchConfig, TorchLayer


class Stacked(Gat):
    """The first layer reads what a module made of the features, and the output is negated."""

    def __init__(self, config, shape):
        super().__init__(config, shape)
        negation = nn.Linear(shape.classes, shape.classes, bias=False).requires_grad_(False)
        negation.weight.copy_(-torch.eye(shape.classes))
        self.stack.insert(0, nn.Tanh())
        self.stack.append(negation)


class WithForward(Gat):
    def forward(self, *arguments):
        return super().forward(*arguments)


class WithSpare(Gat):
    def __init__(self, config, shape):
        super().__init__(config, shape)
        self.spare = nn.Linear(2, 2)


class AlwaysDropping(Gat):
    def readout(self, x):
        return nn.functional.dropout(x, 0.5)


class WithoutRunningStatistics(Gat):
    def __init__(self, config, shape):
        super().__init__(config, shape)
        self.stack.insert(1, nn.BatchNorm1d(self.layers[0].out_width, track_running_stats=False))


class TooWide(Gat):
    def readout(self, x):
        return x.repeat(1, 2)
