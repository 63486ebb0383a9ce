"""GAT, GATv2 and UniMP from stock PyG layers. It imports nothing of csa-dist."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GATv2Conv, TransformerConv


class PygLayer(nn.Module):
    """Self loops are expected among the edges, which spares PyG adding them at each call."""

    def __init__(self, model: Mapping[str, Any], in_width: int, classes: int, is_last: bool) -> None:
        super().__init__()
        heads, width = (model["output_heads"], classes) if is_last else (model["heads"], model["width"])
        self.out_width = width if is_last else heads * width
        self.skip, self.after = None, nn.Identity()
        shape = in_width, width, heads, not is_last
        if model["name"] == "unimp":
            self.conv = TransformerConv(*shape, beta=is_last, root_weight=model["skip"])
            hidden = [nn.LayerNorm(self.out_width), nn.ReLU()]
        else:
            self.conv = {"gat": GATConv, "gatv2": GATv2Conv}[model["name"]](*shape, add_self_loops=False)
            self.skip = nn.Linear(in_width, self.out_width) if model["skip"] else None
            hidden = [nn.ELU()]
        if not is_last:
            self.after = nn.Sequential(*hidden, nn.Dropout(model["dropout"]))

    def forward(self, x: Tensor, own: Tensor | None, edges: Tensor) -> Tensor:
        """`own` holds the destinations' rows; None if every row is one."""
        out = self.conv(x if own is None else (x, own), edges)
        return self.after(out + self.skip(x if own is None else own) if self.skip else out)


class PygModel(nn.Module):
    def __init__(self, model: Mapping[str, Any], features: int, classes: int) -> None:
        """`model` is the section of that name in a configuration. UniMP's label input is left out."""
        super().__init__()
        self.input_dropout, self.layers = model["input_dropout"], nn.ModuleList()
        self.norm = nn.LayerNorm(features) if model["name"] == "unimp" else nn.Identity()
        for index in range(model["layers"]):
            in_width = self.layers[-1].out_width if index else features
            self.layers.append(PygLayer(model, in_width, classes, index == model["layers"] - 1))

    def forward(self, x: Tensor, blocks: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
        """A block is its edges, and its destinations, whose rows come first; None on the whole graph."""
        x = self.norm(F.dropout(x, self.input_dropout, self.training))
        for layer, (edges, nodes) in zip(self.layers, blocks, strict=True):
            x = layer(x, None if nodes is None else x[: nodes.shape[0]], edges)
        return x
