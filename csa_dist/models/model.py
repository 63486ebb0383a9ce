"""A model is an encoder, attention layers and a head: embed -> stack -> readout."""

from collections.abc import Sequence
from itertools import takewhile
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from csa_dist.config.models import ModelConfig, MultiheadConfig
from csa_dist.models.inputs import Inputs, NodeRows, Shape
from csa_dist.models.layer import AttentionLayer, dropout
from csa_dist.models.norms import Cohort
from csa_dist.ops import Block, Draws, Purpose


class Pass(NamedTuple):
    outputs: Tensor  # [seeds, the task's width]
    given: list[Inputs]  # what each layer read, for CSA to intervene on


class AttentionModel(nn.Module):
    config_class: ClassVar[type[ModelConfig]] = MultiheadConfig
    self_loops: ClassVar[bool] = True
    reads_multigraph: ClassVar[bool] = False
    reads_edge_columns: ClassVar[bool] = False
    reads_sparse_features: ClassVar[bool] = False

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__()
        self.config, self.shape = config, shape
        self.stack = nn.ModuleList()
        """The attention layers in order. Any other module among them is applied to each row in its turn."""

    @property
    def layers(self) -> list[AttentionLayer]:
        return [layer for layer in self.stack if isinstance(layer, AttentionLayer)]

    def embed(self, rows: NodeRows, draws: Draws | None) -> Tensor:
        """The encoder: from features to the stack's input. `draws` is None outside training."""
        if rows.nodes is None:
            return rows.read()
        return rows.read(dropout(self.config.input_dropout, draws, Purpose.INPUT_DROPOUT, 0, rows.nodes))

    def readout(self, x: Tensor) -> Tensor:
        """The head: from the stack's output to the task's."""
        return x

    def forward(self, rows: NodeRows, blocks: Sequence[Block], draws: Draws | None = None) -> Pass:
        return self.walk(self.first_input(rows, draws), blocks, draws, rows.cohort)

    def walk(self, x: Tensor, blocks: Sequence[Block], draws: Draws | None, cohort: Cohort | None) -> Pass:
        """Take `x` through the last layers, one for each block, and through the head."""
        given = []
        for layer, block in zip(self.layers[len(self.layers) - len(blocks) :], blocks, strict=True):
            given.append(layer.inputs(x, block, cohort))
            x = self.advance(layer, given[-1], draws)
        return Pass(self.readout(x), given)

    def first_input(self, rows: NodeRows, draws: Draws | None = None) -> Tensor:
        return self._row_wise(self.embed(rows, draws), start=0)

    def advance(
        self, layer: AttentionLayer, inputs: Inputs, draws: Draws | None = None, weights: Tensor | None = None
    ) -> Tensor:
        """From a layer's inputs to the next layer's, or to the head's."""
        return self._row_wise(layer(inputs, draws, weights), start=list(self.stack).index(layer) + 1)

    def reads_in_place(self, training: bool) -> bool:
        """Whether the first layer takes the whole feature table as it lies, so that no rows are gathered."""
        is_plain = type(self).embed is AttentionModel.embed and isinstance(self.stack[0], AttentionLayer)
        return is_plain and not (training and self.config.input_dropout)

    def floats_to_embed(self, is_dense: bool) -> int:
        """What a step holds for each node that it embeds. Memory is planned by it."""
        return 0 if is_dense and self.reads_in_place(training=True) else self.shape.features

    def _row_wise(self, x: Tensor, start: int) -> Tensor:
        for module in takewhile(lambda each: not isinstance(each, AttentionLayer), list(self.stack)[start:]):
            x = module(x)
        return x
