"""A model that csa-dist trained, from PyG's own layers. It needs torch, PyG and safetensors.

    model = load("model.safetensors")
    outputs = model(x, edge_index)       # logits or amounts: a column for each of model.classes
    predicted = model.decide(outputs)

`x` holds the features as they were encoded for training. `edge_index` lists an undirected edge both ways.
"""

import json
from os import PathLike
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch_geometric import nn as pyg

from csa_dist.exporting.stock_deepgat import DeepNetwork  # `export` puts that file's text here

FORMAT = 2
CONVS = {"GATConv": pyg.GATConv, "GATv2Conv": pyg.GATv2Conv, "TransformerConv": pyg.TransformerConv}


class Model(nn.Module):
    training_labels: Tensor

    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__()
        self.description, self.classes = description, description["classes"]
        self.takes_labels, self.is_unimp = (
            description["takes_labels"],
            description["conv"] == "TransformerConv",
        )
        self.register_buffer("training_labels", torch.zeros(description["labels_shape"]))
        self.deep = DeepNetwork(description["deep"]) if description["deep"] else None
        self.takes_edge_attr = bool(self.deep and description["deep"]["edge_features"])
        layers = description["layers"]
        self.convs = nn.ModuleList(CONVS[description["conv"]](**arguments) for arguments in layers)
        if self.is_unimp:  # a LayerNorm before each layer
            self.norms = nn.ModuleList(nn.LayerNorm(arguments["in_channels"]) for arguments in layers)
        if self.is_unimp and self.takes_labels:
            self.label_embedding = nn.Linear(description["shown_width"], layers[0]["in_channels"], bias=False)

    def forward(
        self, x: Tensor, edge_index: Tensor, labels: Tensor | None = None, edge_attr: Tensor | None = None
    ) -> Tensor:
        """If it `takes_labels`, these are the training nodes', with -1 (of amounts, NaN) for all others."""
        about, edge_index = self.description, edge_index.long()
        if (edge_attr is None) == self.takes_edge_attr:
            raise ValueError(
                "This model reads edge columns. Give the prepared graph's edge_features as edge_attr."
                if edge_attr is None
                else "This model reads no edge columns. Leave edge_attr out."
            )
        shown = self._shown(labels, [len(x), edge_index.shape[1]]) if self.takes_labels else None
        if self.deep:
            out = self.deep(x, edge_index, shown, None if edge_attr is None else edge_attr.float())
        else:
            out = self._through_convs(x if shown is None else x + self.label_embedding(shown), edge_index)
        return out * torch.tensor(about["scale"]) + torch.tensor(about["shift"])

    def decide(self, outputs: Tensor) -> Tensor:
        """As `csa-dist predict` does: class numbers, rows of yes and no, or the amounts themselves."""
        task, thresholds = self.description["task"], torch.tensor(self.description["thresholds"])
        if task == "binary":
            return (outputs.softmax(1) > thresholds)[:, 1].long()
        return {"multiclass": outputs.argmax(1), "multilabel": outputs.sigmoid() > thresholds}.get(
            task, outputs
        )

    def _through_convs(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for index, conv in enumerate(self.convs):
            if self.is_unimp:
                x = self.norms[index](x)
            if index:
                x = F.relu(x) if self.is_unimp else F.elu(x)
            x = conv(x, edge_index)
        return x

    def _shown(self, labels: Tensor | None, size: list[int]) -> Tensor:
        about = self.description
        if labels is None and size != about["graph_size"]:
            raise ValueError("On any graph but its own, this model needs the training nodes' labels.")
        labels = self.training_labels if labels is None else labels
        if about["task"] == "regression":
            amounts = (labels.view(len(labels), -1) - torch.tensor(about["mean"])) / torch.tensor(
                about["unit"]
            )
            return torch.cat([amounts.nan_to_num(0), ~amounts.isnan()], 1).float()
        if labels.dim() == 1:
            labels = F.one_hot(labels.long() + 1, len(self.classes) + 1)[:, 1:]
        return labels.clamp(min=0).float()


def load(path: str | PathLike[str]) -> Model:
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["csa_dist"])
    if description["format"] != FORMAT:
        raise ValueError(f"{path} has format {description['format']}. Use the model.py that came with it.")
    model = Model(description)
    model.load_state_dict(load_file(path))
    return model.eval()
