"""PyG's attention layers as score -> normalise -> combine, so that the engine's CSA can intervene on them.

A view has no parameters of its own. It computes with its conv's, on the seeds' edges alone.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import FAConv, GATConv, GATv2Conv, MessagePassing, TransformerConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops

from csa_dist import ops
from csa_dist.config.models import ModelConfig
from csa_dist.errors import InputError
from csa_dist.models import AttentionLayer, Inputs, Rows
from csa_dist.models.fagcn import FagcnLayer
from csa_dist.ops import Block, Draws

Activation = Callable[[Tensor], Tensor]
Arguments = dict[str, Any]
"""What a conv was called with, by name."""


class ConvView(AttentionLayer):
    conv_class: ClassVar[type[MessagePassing]]

    def __init__(self, conv: Any, index: int, activation: Activation | None) -> None:
        heads, width = getattr(conv, "heads", 1), getattr(conv, "out_channels", None) or conv.channels
        if width < 1:
            raise InputError(f"CSA needs to know the width of {conv}. Give it its channels.")
        super().__init__(
            ModelConfig(), index, heads, 0, width * (heads if getattr(conv, "concat", 0) else 1), 0
        )
        self.conv, self.then = conv, activation

    @property
    def self_loops(self) -> bool:
        """Whether the conv puts a loop of its own on each node, in place of any that it is given."""
        return bool(getattr(self.conv, "add_self_loops", False))

    @property
    def dtype(self) -> torch.dtype:
        return next(self.conv.parameters()).dtype

    def by_edge(self, arguments: Arguments, kept: Tensor, nodes: int) -> Tensor | None:
        """The attributes of the `kept` edges, and then of each node's loop."""
        if (attributes := arguments.get("edge_attr")) is None or self.conv.lin_edge is None:
            return None
        attributes = attributes.view(len(attributes), -1)[kept]
        fill = self.conv.fill_value if self.self_loops else 0.0
        return add_self_loops(arguments["edge_index"][:, kept], attributes, fill, nodes)[1]

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return {"values": self._by_head(self._value_map, x)}

    def under(self, inputs: Inputs, weights: Tensor, draws: Draws | None) -> Tensor:
        self.attention_dropout = self.conv.dropout * self.conv.training
        out = super().under(inputs, weights.to(self.dtype), draws)
        return self.then(out) if self.then else out

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        out = self._merged(ops.aggregate(inputs.block, weights, inputs.sources["values"]))
        if getattr(self.conv, "res", None) is not None and "x" in inputs.own:
            out = out + self.conv.res(inputs.own["x"])
        return out if self.conv.bias is None else out + self.conv.bias

    @property
    def _value_map(self) -> Activation:
        raise NotImplementedError

    def _by_head(self, linear: Activation, x: Tensor) -> Tensor:
        return linear(x).unflatten(1, (self.heads, -1))

    def _edge_terms(self, block: Block) -> Tensor | int:
        attributes = block.graph.edge_weights
        return 0 if attributes is None else self._by_head(self.conv.lin_edge, attributes[block.edge_ids])

    def _merged(self, by_head: Tensor) -> Tensor:
        return by_head.flatten(1) if self.conv.concat else by_head.mean(1)


class GatView(ConvView):
    conv_class = GATConv

    @property
    def _value_map(self) -> Activation:
        return self.conv.lin or self.conv.lin_src

    def score(self, inputs: Inputs) -> Tensor:
        conv, block = self.conv, inputs.block
        scores = (inputs.sources["values"] * conv.att_src).sum(2)[block.sources]
        if "x" in inputs.own:
            own = self._by_head(conv.lin or conv.lin_dst, inputs.own["x"])
            scores = scores + block.spread((own * conv.att_dst).sum(2))
        if block.graph.edge_weights is not None:
            scores = scores + (self._edge_terms(block) * conv.att_edge).sum(2)
        return F.leaky_relu(scores, conv.negative_slope)


class Gatv2View(ConvView):
    conv_class = GATv2Conv

    @property
    def _value_map(self) -> Activation:
        return self.conv.lin_l

    def score(self, inputs: Inputs) -> Tensor:
        conv, block = self.conv, inputs.block
        queries = block.spread(self._by_head(conv.lin_r, inputs.own["x"]))
        sums = inputs.sources["values"][block.sources] + queries + self._edge_terms(block)
        return (F.leaky_relu(sums, conv.negative_slope) * conv.att).sum(2)


class TransformerView(ConvView):
    conv_class = TransformerConv

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return {"keys": self._by_head(self.conv.lin_key, x), "values": self._by_head(self.conv.lin_value, x)}

    def score(self, inputs: Inputs) -> Tensor:
        block = inputs.block
        queries = block.spread(self._by_head(self.conv.lin_query, inputs.own["x"]))
        keys = inputs.sources["keys"][block.sources] + self._edge_terms(block)
        return (queries * keys).sum(2) * self.conv.out_channels**-0.5

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        conv, block = self.conv, inputs.block
        values = inputs.sources["values"][block.sources] + self._edge_terms(block)
        out = self._merged(block.total(weights[:, :, None] * values))
        if not conv.root_weight:
            return out
        root = conv.lin_skip(inputs.own["x"])
        if conv.lin_beta is None:
            return out + root
        share = conv.lin_beta(torch.cat([out, root, out - root], 1)).sigmoid()
        return share * root + (1 - share) * out


class FaView(ConvView):
    conv_class = FAConv
    shift_invariant = FagcnLayer.shift_invariant
    weight_range = FagcnLayer.weight_range
    score_for = FagcnLayer.score_for

    @property
    def self_loops(self) -> bool:
        return bool(self.conv.normalize and self.conv.add_self_loops)

    def by_edge(self, arguments: Arguments, kept: Tensor, nodes: int) -> Tensor | None:
        if not self.conv.normalize:
            return arguments["edge_weight"][kept]
        edges = arguments["edge_index"][:, kept]
        return gcn_norm(edges, None, nodes, False, self.self_loops, dtype=self.dtype)[1]

    def encode(self, x: Tensor, project_first: bool) -> Rows:
        return {"values": x[:, None]}

    def score(self, inputs: Inputs) -> Tensor:
        theirs, own = self.conv.att_l(inputs.sources["values"][:, 0]), self.conv.att_r(inputs.own["x"])
        return theirs[inputs.block.sources] + inputs.block.spread(own)

    def normalise(self, block: Block, scores: Tensor) -> Tensor:
        assert block.graph.edge_weights is not None
        return scores.tanh() * block.graph.edge_weights[block.edge_ids, None]

    def combine(self, inputs: Inputs, weights: Tensor) -> Tensor:
        out = ops.aggregate(inputs.block, weights, inputs.sources["values"]).squeeze(1)
        return out + self.conv.eps * inputs.own["x_0"] if self.conv.eps else out


VIEWS = (GatView, Gatv2View, TransformerView, FaView)
CONVS = tuple(view.conv_class for view in VIEWS)


def view_of(conv: MessagePassing, index: int, activation: Activation | None) -> ConvView:
    """Refuses a conv that may compute something other than its view does."""
    view = next(view for view in VIEWS if isinstance(conv, view.conv_class))
    for method in ("forward", "message", "edge_update", "aggregate", "update"):
        if getattr(type(conv), method) is not getattr(view.conv_class, method):
            raise InputError(f"{type(conv).__name__} has a {method}() of its own, which CSA cannot follow.")
    if conv.aggr not in ("add", "sum") or conv.flow != "source_to_target":
        raise InputError(f"CSA needs {conv} to keep PyG's defaults for aggr and flow.")
    return view(conv, index, activation)
