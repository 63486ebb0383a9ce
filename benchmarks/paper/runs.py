"""One run of one cell, and the folder that remembers it."""

import json
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel

from benchmarks.paper import baselines
from benchmarks.paper.experiments import BASELINES, CHOSEN, Cell
from csa_dist.config import Config, flatten, load_config
from csa_dist.devices.group import Group
from csa_dist.errors import InputError
from csa_dist.graph import Graph, ensure_prepared, open_graph
from csa_dist.graph.adjacency import build_adjacency
from csa_dist.graph.cache import key_of
from csa_dist.graph.datasets.catalogue import obtain
from csa_dist.graph.datasets.geom_gcn import EDGES
from csa_dist.storage import Folder
from csa_dist.training.loop import Trainer

FORMAT = 1
RUNS = 10


class Run(BaseModel):
    format: int = FORMAT
    valid: float
    test: float
    test_nodes: int
    overlap: float  # test over training nodes if the runs are different splits, for the paired interval
    class_distance: dict[int, float] = {}  # by epoch
    cpu_seconds: float


class Results:
    """A file for each run, named by its settings: a changed recipe is run again, and nothing else is."""

    def __init__(self, out: Path, runs: int = RUNS) -> None:
        self.folder, self.runs = Folder.at(out) / "runs", runs

    def missing(self, cell: Cell) -> list[int]:
        return [index for index in range(self.runs) if not self.folder.has(_file(cell, index))]

    def add(self, cell: Cell, index: int, run: Run) -> None:
        self.folder.write(_file(cell, index), run.model_dump_json())

    def of(self, cell: Cell) -> list[Run] | None:
        """None until all of the cell's runs are there."""
        if self.missing(cell):
            return None
        stored = [json.loads(self.folder.read(_file(cell, index))) for index in range(self.runs)]
        if any(run["format"] != FORMAT for run in stored):
            raise InputError(f"{self.folder} was written by a newer version. Use another --out.")
        return [Run(**run) for run in stored]


def config_of(cell: Cell) -> Config:
    """CSA is spelled out as the paper has it, whatever the recipe's own choice."""
    recipe = f"{'products' if cell.data.startswith('ogbn') else 'small'}-{cell.model}"
    csa = {"scheme": cell.scheme, "layers": [1], "weight": cell.weight, "last": cell.last}
    data = {"source": cell.data, "feature_noise": cell.feature_noise, "added_edges": cell.added_edges}
    return load_config(recipe, flatten({"csa": csa, "data": data}) | CHOSEN.get((cell.model, cell.data), {}))


def run_cell(cell: Cell, index: int, root: Path) -> Run:
    """Run `index` has that seed and, where the data set has several splits, that split."""
    graph, started = _graph(cell.data, cell.directed, root), time.process_time()
    split, distances = index % len(graph.splits), {}
    if cell.model in BASELINES:
        valid, test = baselines.train(cell.model, graph, split, seed=index)
    else:
        config = load_config(
            config_of(cell), {"data.split": split, "train.seed": index, "eval.metric": "accuracy"}
        )
        trainer = Trainer(
            config, graph, Group(device=torch.device("cuda" if torch.cuda.is_available() else "cpu"))
        )
        distances = {r["epoch"]: r["class_distance"] for r in trainer.run() if r and r.get("class_distance")}
        result = trainer.finish()
        valid, test = result.valid, result.test
    training_nodes, _, test_nodes = graph.info.split_sizes[split]
    return Run(
        valid=valid,
        test=test,
        test_nodes=test_nodes,
        overlap=test_nodes / training_nodes if len(graph.splits) > 1 else 0,
        class_distance=distances,
        cpu_seconds=time.process_time() - started,
    )


def _file(cell: Cell, index: int) -> str:
    return f"{cell.data}-{cell.model}-{_settings_key(cell)}-{index}.json"


@lru_cache(maxsize=1024)
def _settings_key(cell: Cell) -> str:
    is_baseline = cell.model in BASELINES
    settings = baselines.SETTINGS if is_baseline else config_of(cell).model_dump(exclude_unset=True)
    return key_of(sorted(flatten(settings).items()), cell.directed)


@lru_cache(maxsize=1)
def _graph(name: str, directed: bool, root: Path) -> Graph:
    """With `directed`, messages follow only the edges that Geom-GCN's file lists, as PyG loads them."""
    graph = open_graph(ensure_prepared(name, root))
    if not directed:
        return graph
    edges = np.loadtxt(obtain(name, root) / EDGES, np.int64, skiprows=1).T
    graph = replace(graph, info=graph.info.model_copy(update={"directed": True}))
    return build_adjacency(edges, graph.num_nodes, directed=True).put_in(graph)
