"""The default model, from PyG's `GATConv` and plain torch. Its trees, if it has any, need LightGBM."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv
from torch_geometric.utils import degree, scatter

NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class DeepLayer(nn.Module):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__()
        heads, width, edge_width = description["heads"], description["width"], description["edge_features"]
        wide, self.has_residual = heads * width, description["residuals"]
        shape = {"heads": heads, "residual": description["skip"], "edge_dim": edge_width or None}
        self.conv = GATConv(wide, width, add_self_loops=False, bias=False, **shape)
        self.edge_value = nn.Parameter(torch.empty(heads, width, edge_width))
        self.degree = nn.Linear(1, wide, bias=False)
        self.norm = NORMS.get(description["norm"], Scale)(wide)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
        out, (_, attention) = self.conv(x, edge_index, edge_attr, return_attention_weights=True)
        if edge_attr is not None:
            sums = scatter(attention[:, :, None] * edge_attr[:, None], edge_index[1], dim_size=len(x))
            out = out + torch.einsum("nhk,hwk->nhw", sums, self.edge_value).flatten(1)
        out = self.norm(out + self.degree(degree(edge_index[1], len(x)).log1p()[:, None])).relu()
        return out + x if self.has_residual else out


class Scale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.empty(width)), nn.Parameter(torch.empty(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight + self.bias


class DeepNetwork(nn.Module):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__()
        self.description, wide = description, description["heads"] * description["width"]
        self.encoder = nn.Linear(description["inputs"], wide)
        self.layers = nn.ModuleList(DeepLayer(description) for _ in range(description["layers"]))
        self.head = nn.Linear(wide, description["outputs"])

    def forward(
        self, x: Tensor, edge_index: Tensor, shown: Tensor | None, edge_attr: Tensor | None
    ) -> Tensor:
        about, inputs = self.description, []
        if about["reads_features"]:
            inputs.append(about["length"] * F.normalize(x, dim=1))
        if about["summariser"]:
            ranks = summaries(about["summariser"], x, edge_index)
            places, bins, starts = torch.tensor(about["channels"]).T
            inputs.append((ranks[:, places] * bins - starts).clamp(0, 1) - 0.5)
        x = self.encoder(torch.cat(inputs + ([] if shown is None else [shown]), 1)).relu()
        for layer in self.layers:
            x = layer(x, edge_index, edge_attr)
        out = self.head(x)
        if about["trees"]:
            from lightgbm import Booster

            of_trees = Booster(model_str=about["trees"]).predict(ranks.numpy(), raw_score=True)
            out = out + about["tree_weight"] * torch.tensor(of_trees, dtype=out.dtype).view_as(out)
        return out


def summaries(summariser: dict[str, Any], x: Tensor, edge_index: Tensor) -> Tensor:
    """The ranks of some features, of their means over neighbours, and of figures of the structure."""
    (sources, targets), ranks = edge_index, iter(summariser["ranks"])

    def around(values: Tensor, reduce: str = "mean") -> Tensor:
        return scatter(values.double()[sources], targets, dim_size=len(x), reduce=reduce).float()

    def ranked(values: Tensor) -> Tensor:
        pairs = zip(values.detach().numpy().T, ranks, strict=False)
        columns = [np.interp(column, each["values"], each["ranks"]) for column, each in pairs]
        return torch.tensor(np.array(columns, np.float32).reshape(-1, len(x)).T)

    own = ranked(x[:, summariser["columns"]])
    counts = degree(targets, len(x)), degree(sources, len(x)), x.double().abs().sum(1)
    logs = torch.stack([count.double() for count in counts], 1).log1p().float()
    near, low, high = around(logs[:, ::2]), around(logs[:, :1], "min"), around(logs[:, :1], "max")
    structure = torch.cat([logs, low, high, high - low, near, around(near)], 1)
    return torch.cat([own, ranked(around(own)), ranked(structure)], 1)
