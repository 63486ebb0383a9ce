"""The folder that a run writes, and the rules for starting in one that was written before."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from safetensors.torch import save

from csa_dist.config import Config, flatten, load_config, to_yaml
from csa_dist.errors import InputError
from csa_dist.graph import Graph, GraphInfo
from csa_dist.run.checkpoint import Checkpoints
from csa_dist.storage import Folder, Location
from csa_dist.training.network import Network
from csa_dist.training.state import EpochRecord, Result

FORMAT = 1
MANIFEST, CONFIG, GRAPH, METRICS = "run.json", "config.yaml", "graph.json", "metrics.jsonl"
MODEL, RESULT = "model.safetensors", "result.json"

FREE_KEYS = ("cluster.", "checkpoint.", "data.source", "data.root", "train.epochs", "train.max_steps")
"""Keys that do not alter the steps already taken. The graph is compared by its fingerprint instead."""


Stored = TypeVar("Stored", bound=BaseModel)


class Manifest(BaseModel):
    format: int = FORMAT
    graph: str  # where the prepared graph was when the run last started


class RunFolder:
    def __init__(self, location: Location) -> None:
        self.folder = Folder.at(location)
        self.checkpoints = Checkpoints(self.folder)

    def check_usable(self) -> None:
        """Refuse a place that holds something other than a run."""
        try:
            is_file = self.folder.fs.isfile(self.folder.path)
            names = [] if is_file else [name for name in self.folder.names() if not name.startswith(".")]
        except OSError as error:
            raise InputError(f"Cannot use {self.folder}: {error.strerror or error}.") from None
        if is_file:
            raise InputError(f"{self.folder} is a file. --out needs a folder.")
        if names and MANIFEST not in names:
            raise InputError(f"{self.folder} holds other files, such as {names[0]}. Give --out a new folder.")

    def begin(self, config: Config, graph: Graph, graph_location: str, planned_steps: int) -> Result | None:
        """Start the run or agree to resume it. If it is finished already, return its result."""
        result = self.result()
        taken = max([result.steps if result else 0, *self.checkpoints.steps()])
        if taken:
            self._check_same_run(config, graph.info)
            if planned_steps < taken:
                raise InputError(
                    f"{self.folder} has taken {taken} steps, and train.epochs and train.max_steps now allow "
                    f"{planned_steps}. They may grow, but for a shorter run use another --out."
                )
        if result and (result.steps == planned_steps or result.stopped_early):
            return result
        self.folder.write(MANIFEST, Manifest(graph=graph_location).model_dump_json())
        self.folder.remove(RESULT)
        self.folder.write(CONFIG, to_yaml(config))
        self.folder.write(GRAPH, graph.info.model_dump_json())
        return None

    def manifest(self) -> Manifest:
        if not self.folder.has(MANIFEST):
            raise InputError(f"{self.folder} is not a run: it has no {MANIFEST}.")
        manifest = self._read(MANIFEST, Manifest)
        if manifest.format != FORMAT:
            raise InputError(f"{self.folder} has run format {manifest.format}. Upgrade csa-dist to read it.")
        return manifest

    def config(self) -> Config:
        self.manifest()
        return load_config(str(self.folder / CONFIG))

    def graph_info(self) -> GraphInfo:
        return self._read(GRAPH, GraphInfo)

    def result(self) -> Result | None:
        return self._read(RESULT, Result) if self.folder.has(RESULT) else None

    def records(self) -> list[EpochRecord]:
        return [json.loads(line) for line in self.folder.read(METRICS).splitlines()]

    def write_records(self, records: list[EpochRecord]) -> None:
        self.folder.write(METRICS, "".join(json.dumps(record) + "\n" for record in records))

    def add_record(self, record: EpochRecord) -> None:
        self.folder.append(METRICS, json.dumps(record) + "\n")

    def complete(self, network: Network, result: Result) -> None:
        self.folder.write(MODEL, save({name: tensor.cpu() for name, tensor in network.snapshot().items()}))
        self.folder.write(RESULT, result.model_dump_json(indent=2) + "\n")

    def _check_same_run(self, config: Config, graph: GraphInfo) -> None:
        advice = "That would alter the steps already taken, so use another --out."
        if graph.fingerprint != self.graph_info().fingerprint:
            raise InputError(f"data.source is not the graph that {self.folder} was trained on. {advice}")
        before = flatten(self.config().model_dump(mode="json"))
        for key, value in flatten(config.model_dump(mode="json")).items():
            if value != before[key] and not key.startswith(FREE_KEYS):
                was, now = json.dumps(before[key]), json.dumps(value)
                raise InputError(f"{key} was {was} in {self.folder}, and is now {now}. {advice}")

    def _read(self, name: str, kind: type[Stored]) -> Stored:
        try:
            return kind.model_validate_json(self.folder.read(name))
        except (FileNotFoundError, ValidationError):
            raise InputError(f"{self.folder / name} is missing or damaged.") from None
