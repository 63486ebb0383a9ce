"""What a finished run leaves for prediction. The folder may be somebody else's, so it is data, not code."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from csa_dist.config import Config
from csa_dist.config.schema import DataConfig
from csa_dist.errors import InputError
from csa_dist.graph import Graph, GraphInfo, read_info
from csa_dist.graph.datasets.catalogue import data_set_name
from csa_dist.graph.tables.description import tables_difference
from csa_dist.models import AttentionModel, Shape, model_class
from csa_dist.quoting import quoted
from csa_dist.run.folder import MODEL, RESULT, RunFolder
from csa_dist.storage import Location

PLAIN_STORAGE = re.compile(r"(?!.*::)(/|(s3a?|gs|gcs|az|abfss?|hdfs|memory)://)", re.DOTALL)
"""The locations that are followed on a run's word. Some of fsspec's other file systems run what they read."""


@dataclass(frozen=True)
class Trained:
    location: str
    config: Config
    info: GraphInfo  # of the training graph
    graph_location: str
    content: bytes  # the weights, as stored

    @classmethod
    def read(cls, location: Location) -> "Trained":
        run = RunFolder(location)
        config = run.config()
        if not (run.folder.has(RESULT) and run.folder.has(MODEL)):
            raise InputError(f"The run in {run.folder} is not finished. Its train command resumes it.")
        return cls(str(run.folder), config, run.graph_info(), run.manifest().graph, run.folder.read(MODEL))

    def weights(self) -> dict[str, Tensor]:
        """The model's alone: CSA's probes take no part in prediction."""
        try:
            stored = load(self.content)
        except SafetensorError:
            raise self.damaged() from None
        return {name.removeprefix("model."): x for name, x in stored.items() if name.startswith("model.")}

    def model(self) -> AttentionModel:
        """Imports the model's class if the run names one by its path, but never its scheme."""
        shape, weights = Shape(self.info.num_features, len(self.info.classes)), self.weights()
        build = partial(model_class(self.config.model.name), self.config.model, shape)
        with torch.device("meta"):  # so that a wrong configuration cannot claim all memory
            if _shapes(build().state_dict()) != _shapes(weights):
                raise self.damaged()
        with torch.random.fork_rng(devices=[]):
            model = build()
        model.load_state_dict(weights)
        return model.eval()

    def is_of(self, graph: Graph) -> bool:
        """Whether this is the training graph. Only that one gets the run's noise."""
        return graph.info.fingerprint == self.info.fingerprint

    def damaged(self) -> InputError:
        return InputError(f"{self.location}/{MODEL} is damaged, or does not fit the run's configuration.")

    def training_graph(self) -> DataConfig | None:
        """Where the graph that the run was trained on can still be had."""
        name, root = data_set_name(self.config.data.source) or "", self.config.data.root
        is_cached_data_set = name and Path(self.graph_location).name.startswith(f"{name}-")
        by_name = DataConfig(source=name, root=root if root and Path(root).is_dir() else None)
        if is_cached_data_set and (by_name.root or not root):
            return by_name  # each machine has a cache of its own
        try:
            if PLAIN_STORAGE.match(self.graph_location):
                is_same = read_info(self.graph_location).fingerprint == self.info.fingerprint
                return DataConfig(source=self.graph_location) if is_same else None
        except InputError:
            pass
        return by_name if is_cached_data_set else None

    def check_fits(self, other: GraphInfo) -> None:
        """Refuse a graph whose features or classes would mean something else to the model."""
        difference = _difference(self.info, other)
        if difference and self.info.encoding:
            raise InputError(
                f"The graph '{other.name}' does not fit this run: {difference}.\n"
                f"Prepare its tables again, with `csa-dist prepare --like {self.location}`."
            )
        if difference:
            raise InputError(f"The graph '{other.name}' does not fit this run: {difference}.")


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _difference(trained: GraphInfo, other: GraphInfo) -> str | None:
    if difference := tables_difference(trained, other):
        return difference
    if trained.num_features != other.num_features:
        return f"it has {other.num_features} features, and the training graph had {trained.num_features}"
    if (trained.task, trained.classes) != (other.task, other.classes):
        return f"its classes are {quoted(other.classes)}, and the training graph's {quoted(trained.classes)}"
    if trained.directed != other.directed:
        return "only one of it and the training graph is directed"
    return None
