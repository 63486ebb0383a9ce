"""A model that csa-dist trained, from PyG's own layers. It needs only torch, PyG and safetensors.

    model = load("model.safetensors")
    logits = model(x, edge_index)        # a column for each of model.classes

`x` holds the features as they were encoded for training. `edge_index` lists an undirected edge both ways.
"""

import json
from os import PathLike
from typing import Any

import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch_geometric import nn as pyg

FORMAT = 1
CONVS = {"GATConv": pyg.GATConv, "GATv2Conv": pyg.GATv2Conv, "TransformerConv": pyg.TransformerConv}


class Model(nn.Module):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__()
        layers, self.classes = description["layers"], description["classes"]
        self.convs = nn.ModuleList(CONVS[description["conv"]](**arguments) for arguments in layers)
        self.is_unimp = description["conv"] == "TransformerConv"
        if self.is_unimp:  # a LayerNorm before each layer
            self.norms = nn.ModuleList(nn.LayerNorm(arguments["in_channels"]) for arguments in layers)
        self.takes_labels = description["takes_labels"]
        if self.takes_labels:
            self.label_embedding = nn.Linear(len(self.classes), layers[0]["in_channels"], bias=False)

    def forward(self, x: Tensor, edge_index: Tensor, labels: Tensor | None = None) -> Tensor:
        """If it `takes_labels`, these are the training nodes', with -1 for every other node."""
        if self.takes_labels:
            if labels is None:
                raise ValueError("This model takes the training nodes' labels as input, and -1 for the rest.")
            if labels.dim() == 1:
                labels = F.one_hot(labels.long() + 1, len(self.classes) + 1)[:, 1:]
            x = x + self.label_embedding(labels.clamp(min=0).to(x.dtype))
        for index, conv in enumerate(self.convs):
            if self.is_unimp:
                x = self.norms[index](x)
            if index:
                x = F.relu(x) if self.is_unimp else F.elu(x)
            x = conv(x, edge_index)
        return x


def load(path: str | PathLike[str]) -> Model:
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["csa_dist"])
    if description["format"] != FORMAT:
        raise ValueError(f"{path} has format {description['format']}. Use the model.py that came with it.")
    model = Model(description)
    model.load_state_dict(load_file(path))
    return model.eval()
