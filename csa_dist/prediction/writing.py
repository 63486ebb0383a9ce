"""One worker's whole part in a prediction. The workers take chunks in turn, and the first one writes them."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch.distributed as dist

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.graph import Graph
from csa_dist.inference.fitted import Fitted
from csa_dist.prediction.columns import Columns
from csa_dist.prediction.explanation import with_even_attention
from csa_dist.prediction.files import Piece, TableFile
from csa_dist.prediction.predictor import Predictor, embedding_layer
from csa_dist.prediction.trained import Trained
from csa_dist.training.derived_graph import derived_graph
from csa_dist.training.gpu.start import checked_for_inference

CHUNK_CELLS = 8_000_000
"""A chunk holds about this many values and edges."""


@dataclass(frozen=True)
class Request:
    trained: Trained
    fitted: Fitted  # the run's, with the user's rule for deciding
    cluster: ClusterConfig
    split: int
    targets: np.ndarray  # rows of the graph, in the order in which they are written
    out: TableFile | None  # without one, the table is returned
    attention: TableFile | None
    probabilities: bool
    embeddings: bool
    explain: int
    layers: list[int]  # whose attention is reported, counted from 0
    shown: tuple[np.ndarray, np.ndarray] | None  # rows and labels, in place of the graph's training ones


def write_predictions(request: Request, graph: Graph, group: Group) -> pa.Table | None:
    graph = derived_graph(request.trained.config, graph, request.trained.is_of(graph))
    maker, kept = _Pieces(request, graph, group), list[pa.Table]()
    chunks = _chunks(request.targets, graph, maker.row_width, group)
    with ExitStack() as stack:
        files = (request.out, request.attention) if group.leads else ()
        writers = [stack.enter_context(file.writing()) if file else kept.append for file in files]
        for first in range(0, len(chunks), group.size):
            own = first + group.rank
            for pieces in _gathered(maker.pieces(chunks[own], own == 0) if own < len(chunks) else [], group):
                for write, piece in zip(writers, pieces, strict=False):
                    write(piece)
    return pa.concat_tables(kept) if kept else None


class _Pieces:
    def __init__(self, request: Request, graph: Graph, group: Group) -> None:
        model = request.trained.model().to(group.device)
        self.request, self.graph, self.columns = (
            request,
            graph,
            Columns(graph, request.split, model.reads_multigraph),
        )
        config = request.trained.config.model_copy(update={"cluster": request.cluster})
        data = GraphData(
            graph, request.split, model, group.device, checked_for_inference(config, graph, model, group)
        )
        labels = data.only_targets(*request.shown) if request.shown else None
        read = set(request.layers if request.explain or request.attention else ())
        self.row_width = model.shape.classes + 2 * request.explain + 4
        if request.embeddings:
            read.add(embedding_layer(model).index)
            self.row_width += embedding_layer(model).out_width
        if request.explain:  # first, since it keeps less
            self.even = Predictor(with_even_attention(model), data, request.targets, group, set(), labels)
        self.predictor = Predictor(model, data, request.targets, group, read, labels)

    def pieces(self, nodes: np.ndarray, is_first: bool) -> list[Piece]:
        """Some rows of the table of nodes and, if it is wanted, of the table of edges."""
        request, columns, predictor = self.request, self.columns, self.predictor
        task, estimates = request.fitted.task, self._estimates(predictor, nodes)
        named = {"id": columns.target_ids.take(nodes)} | task.columns(estimates, request.probabilities)
        named |= columns.split(nodes)
        if request.explain or request.attention:
            attended = predictor.attention(nodes, request.layers)
        if request.explain:
            named["causal_effect"] = task.effect(estimates, self._estimates(self.even, nodes))
            named |= columns.neighbours(attended, request.explain, predictor.model.self_loops)
        if request.embeddings:
            named |= columns.embeddings(predictor.embeddings(nodes))
        pieces = [request.out.piece(pa.table(named), is_first) if request.out else pa.table(named)]
        if request.attention:
            edges = columns.edges(nodes, attended, request.layers)
            pieces.append(request.attention.piece(pa.table(edges), is_first))
        return pieces

    def _estimates(self, predictor: Predictor, nodes: np.ndarray) -> np.ndarray:
        return self.request.fitted.estimates(predictor.outputs(nodes), predictor.data, nodes)


def _chunks(targets: np.ndarray, graph: Graph, row_width: int, group: Group) -> list[np.ndarray]:
    ends = np.cumsum(graph.offsets[targets + 1] - graph.offsets[targets] + row_width)
    rounds = -(-int(ends[-1]) // (CHUNK_CELLS * group.size))
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], rounds * group.size + 1)[1:-1], side="right")
    return [chunk for chunk in np.split(targets, cuts) if len(chunk)]


def _gathered(pieces: list[Piece], group: Group) -> list[list[Piece]]:
    """Every worker's pieces on the first, and none on the others."""
    if group.size == 1:
        return [pieces]
    everyone: list[list[Piece]] = [[]] * group.size
    dist.gather_object(pieces, everyone if group.leads else None)
    return everyone
