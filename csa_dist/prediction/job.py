"""One worker's whole part in a prediction. The workers take chunks in turn, and the first one writes them."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch.distributed as dist
from torch import Tensor

from csa_dist.config.schema import ClusterConfig, CsaConfig, DataConfig
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.graph import Graph
from csa_dist.prediction.columns import Columns
from csa_dist.prediction.explanation import causal_effect, with_even_attention
from csa_dist.prediction.files import Piece, TableFile
from csa_dist.prediction.predictor import Predictor, embedding_layer
from csa_dist.prediction.trained import Trained
from csa_dist.tasks.classification import UNLABELLED
from csa_dist.training.derived_graph import derived_graph
from csa_dist.training.gpu.start import checked_placement
from csa_dist.training.metrics import decisions

CHUNK_CELLS = 8_000_000
"""A chunk holds about this many values and edges."""


@dataclass(frozen=True)
class Job:
    trained: Trained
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


def work(job: Job, graph: Graph, group: Group) -> pa.Table | None:
    graph = derived_graph(job.trained.config, graph, job.trained.is_of(graph))
    tables, kept = _Tables(job, graph, group), list[pa.Table]()
    chunks = _chunks(job.targets, graph, tables.row_width, group)
    with ExitStack() as stack:
        files = (job.out, job.attention) if group.leads else ()
        writers = [stack.enter_context(file.writing()) if file else kept.append for file in files]
        for first in range(0, len(chunks), group.size):
            own = first + group.rank
            for pieces in _gathered(tables.pieces(chunks[own], own == 0) if own < len(chunks) else [], group):
                for write, piece in zip(writers, pieces, strict=False):
                    write(piece)
    return pa.concat_tables(kept) if kept else None


class _Tables:
    def __init__(self, job: Job, graph: Graph, group: Group) -> None:
        model = job.trained.model().to(group.device)
        self.job, self.graph, self.columns = job, graph, Columns(graph, job.split, model.reads_multigraph)
        sections = {"data": DataConfig(split=job.split), "csa": CsaConfig(scheme="none")}
        config = job.trained.config.model_copy(update={**sections, "cluster": job.cluster})
        data = GraphData(graph, job.split, group.device, checked_placement(config, graph, model, group))
        labels = _shown_labels(job, data)
        read = set(job.layers if job.explain or job.attention else ())
        self.row_width = len(graph.info.classes) + 2 * job.explain + 4
        if job.embeddings:
            read.add(embedding_layer(model).index)
            self.row_width += embedding_layer(model).out_width
        if job.explain:  # first, since it keeps less
            self.even = Predictor(with_even_attention(model), data, job.targets, group, set(), labels)
        self.predictor = Predictor(model, data, job.targets, group, read, labels)

    def pieces(self, nodes: np.ndarray, is_first: bool) -> list[Piece]:
        """Some rows of the table of nodes and, if it is wanted, of the table of edges."""
        job, columns, predictor = self.job, self.columns, self.predictor
        chances = predictor.chances(nodes)
        decided = decisions(chances, self.graph.info)
        named = columns.predictions(nodes, decided)
        named |= columns.probabilities(chances) if job.probabilities else {}
        named |= columns.split(nodes)
        if job.explain or job.attention:
            attended = predictor.attention(nodes, job.layers)
        if job.explain:
            named["causal_effect"] = causal_effect(chances, self.even.chances(nodes), decided)
            named |= columns.neighbours(attended, job.explain, predictor.model.self_loops)
        if job.embeddings:
            named |= columns.embeddings(predictor.embeddings(nodes))
        pieces = [job.out.piece(pa.table(named), is_first) if job.out else pa.table(named)]
        if job.attention:
            edges = columns.edges(nodes, attended, job.layers)
            pieces.append(job.attention.piece(pa.table(edges), is_first))
        return pieces


def _shown_labels(job: Job, data: GraphData) -> Tensor | None:
    if job.shown is None:
        return None
    labels = np.full_like(data.graph.labels, UNLABELLED)
    labels[job.shown[0]] = job.shown[1]
    return data.place(labels)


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
