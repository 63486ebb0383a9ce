"""The folder that a run writes, and the rules for starting in one that was written before."""

import json
import posixpath
from typing import Literal

import torch
from pydantic import BaseModel
from safetensors.torch import save

from csa_dist.config import Config, read_yaml, to_yaml
from csa_dist.config.loading import explaining_keys
from csa_dist.errors import InputError
from csa_dist.graph import Graph, GraphInfo
from csa_dist.inference.fitted import Fitted
from csa_dist.run.checkpoint import Checkpoints
from csa_dist.run.output import OutputFolder, settings_of
from csa_dist.run.training_graph import GRAPH, MANIFEST, find_graph, graph_info
from csa_dist.storage import Folder, Location
from csa_dist.training.checks import checked_names
from csa_dist.training.network import Network
from csa_dist.training.state import EpochRecord, Result

FORMAT = 2
CONFIG, METRICS = "config.yaml", "metrics.jsonl"
MODEL, RESULT = "model.safetensors", "result.json"
FITTED = "fitted"
"""In the model's file, all else that it needs, as JSON bytes, so that the two are replaced together."""

MAY_GROW = ("train.epochs", "train.max_steps")


class Manifest(BaseModel):
    program: Literal["csa-dist"] = "csa-dist"
    format: int = FORMAT
    graph: str  # where the prepared graph was when the run last started
    graph_from_run: str | None = None  # the same from the run's folder, for when both have moved


class RunFolder(OutputFolder):
    kind, format, manifest_name = "run", FORMAT, MANIFEST
    manifest_keys = {"format", "graph"}, set(Manifest.model_fields)

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.checkpoints = Checkpoints(self.folder)

    def steps_taken(self) -> int:
        result = self.result()
        return max([result.steps if result else 0, *self.checkpoints.steps()])

    def begin(self, config: Config, graph: Graph, graph_location: str, planned_steps: int) -> Result | None:
        """Start the run or agree to resume it. If it is finished already, return its result."""
        result, taken = self.result(), self.steps_taken()
        if taken or self.folder.has(MODEL):
            self._check_same_run(config, graph.info)
        if planned_steps < taken:
            raise InputError(
                f"{self.folder} has taken {taken} steps, and train.epochs and train.max_steps now allow "
                f"{planned_steps}. They may grow, but for a shorter run use another --out."
            )
        if result and result.steps == taken and (taken == planned_steps or result.stopped_early):
            return result
        place = Folder.at(graph_location)
        relative = posixpath.relpath(place.path, self.folder.path) if place.fs == self.folder.fs else None
        self.folder.write(MANIFEST, Manifest(graph=graph_location, graph_from_run=relative).model_dump_json())
        self.folder.write(CONFIG, to_yaml(config))
        self.folder.write(GRAPH, graph.info.model_dump_json())
        return None

    def manifest(self) -> Manifest:
        if not self.is_ours():
            raise InputError(f"{self.folder} is not a run: it has no {MANIFEST} that csa-dist wrote.")
        return self.read(MANIFEST, Manifest)

    def config(self) -> Config:
        """Imports nothing that it names."""
        self.manifest()
        with explaining_keys():
            return Config.model_validate(read_yaml(str(self.folder / CONFIG)))

    def graph_info(self) -> GraphInfo:
        return graph_info(self.folder)

    def find_graph(self) -> str | None:
        return find_graph(self.folder)

    def result(self) -> Result | None:
        return self.read(RESULT, Result) if self.folder.has(RESULT) else None

    def records(self) -> list[EpochRecord]:
        return [json.loads(line) for line in self.folder.read(METRICS).splitlines()]

    def write_records(self, records: list[EpochRecord]) -> None:
        self._lines = [json.dumps(record) + "\n" for record in records]
        self.folder.write(METRICS, "".join(self._lines))

    def extend_records(self, records: list[EpochRecord]) -> None:
        """After `write_records`, for the same list once it has grown."""
        lines = self._lines + [json.dumps(record) + "\n" for record in records[len(self._lines) :]]
        if len(lines) > len(self._lines):
            self.folder.extend(METRICS, "".join(lines).encode())
            self._lines = lines

    def write_model(self, network: Network, fitted: Fitted) -> None:
        """An earlier model stays until now. Its result goes first, so as never to describe this one."""
        rest = torch.frombuffer(bytearray(fitted.to_json().encode()), dtype=torch.uint8)
        content = save({name: tensor.cpu() for name, tensor in network.snapshot().items()} | {FITTED: rest})
        self.folder.remove(RESULT)
        self.folder.write(MODEL, content)

    def write_result(self, result: Result) -> None:
        self.folder.write(RESULT, result.model_dump_json(indent=2) + "\n")

    def _check_same_run(self, config: Config, graph: GraphInfo) -> None:
        consequence = "That would alter the steps already taken"
        if graph.fingerprint != self.graph_info().fingerprint:
            raise InputError(
                f"data.source is not the graph that {self.folder} was trained on. "
                f"{consequence}, so use another --out."
            )
        stored = self.config()
        if (stored.model.name, stored.csa.scheme) == (config.model.name, config.csa.scheme):
            stored = checked_names(stored)
        before, now = (
            {k: v for k, v in settings_of(c).items() if k not in MAY_GROW} for c in (stored, config)
        )
        self.check_same(
            before, now, consequence, f" To go on with it as it was, train {self.folder / CONFIG}."
        )
