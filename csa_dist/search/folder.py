"""The folder of a search or a comparison. It holds JSON alone, and each file appears whole or not at all.

study.json      what is being searched or compared
trials/         a search's finished trials
runs/           the verdict's finished runs, each named by its settings
verdict.json    written last
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from csa_dist.config import Config, flatten
from csa_dist.errors import InputError
from csa_dist.graph import GraphInfo
from csa_dist.run import folder as run_folder
from csa_dist.search.trial import Trial
from csa_dist.search.verdict import Verdict
from csa_dist.storage import Folder, Location

FORMAT = 1
MANIFEST, VERDICT, VERDICT_TEXT = "study.json", "verdict.json", "verdict.txt"
BEST, TABLE = "best.yaml", "trials.parquet"
FREE_KEYS = ("cluster.", "checkpoint.", "data.source", "data.root")
"""Keys that do not alter a trial. The graph is compared by its fingerprint instead."""

Stored = TypeVar("Stored", bound=BaseModel)


class Manifest(BaseModel):
    format: int = FORMAT
    kind: Literal["search", "comparison"]
    config: Config
    graph: GraphInfo
    search: dict[str, Any] = {}  # the space, and the options that a resumed search must keep

    def identity(self) -> dict[str, Any]:
        return {"the graph": self.graph.fingerprint} | model_settings(self.config) | self.search


def model_settings(config: Config) -> dict[str, Any]:
    return {k: v for k, v in flatten(config.model_dump(mode="json")).items() if not k.startswith(FREE_KEYS)}


class StudyFolder:
    def __init__(self, location: Location) -> None:
        self.folder = Folder.at(location)

    def check_usable(self) -> None:
        """Refuse a place that holds something other than a search or a comparison."""
        with suppress(OSError):  # explained below
            if self.folder.has(MANIFEST):
                return
        run_folder.RunFolder(str(self.folder)).check_usable()
        if self.folder.has(run_folder.MANIFEST):
            raise InputError(f"{self.folder} holds a run. Give --out a new folder.")

    def begin(self, manifest: Manifest) -> None:
        """Start, or agree to go on from what is there."""
        if self.folder.has(MANIFEST):
            before = self.manifest()
            if before.kind != manifest.kind:
                raise InputError(f"{self.folder} holds a {before.kind}. Give --out a new folder.")
            if (self.folder / "trials").names() or (self.folder / "runs").names():
                self._check_same(before.identity(), manifest.identity())
        self.folder.write(MANIFEST, manifest.model_dump_json(indent=2))

    def manifest(self) -> Manifest:
        class Versioned(BaseModel):
            format: int

        if (found := self._read(MANIFEST, Versioned).format) != FORMAT:
            raise InputError(f"{self.folder} has study format {found}. Upgrade csa-dist to read it.")
        return self._read(MANIFEST, Manifest)

    def trials(self) -> list[Trial]:
        return self._read_all("trials")

    def runs(self) -> dict[str, Trial]:
        return {run.name: run for run in self._read_all("runs")}

    def add_trial(self, trial: Trial) -> None:
        self.folder.write(f"trials/{trial.name}.json", trial.model_dump_json())

    def add_run(self, run: Trial) -> None:
        self.folder.write(f"runs/{run.name}.json", run.model_dump_json())

    def verdict(self) -> Verdict | None:
        return self._read(VERDICT, Verdict) if self.folder.has(VERDICT) else None

    def reopen(self) -> None:
        """Take the verdict back, since more trials may change it."""
        self.folder.remove(VERDICT)
        self.folder.remove(VERDICT_TEXT)

    def conclude(self, verdict: Verdict) -> None:
        self.folder.write(VERDICT_TEXT, f"{verdict}\n")
        self.folder.write(VERDICT, verdict.model_dump_json(indent=2) + "\n")

    def _check_same(self, before: dict[str, Any], now: dict[str, Any]) -> None:
        for key in before | now:
            if before.get(key) != now.get(key):
                was, becomes = json.dumps(before.get(key)), json.dumps(now.get(key))
                raise InputError(
                    f"In {self.folder}, {key} was {was:.200}, and is now {becomes:.200}. "
                    "The finished trials would not be comparable, so use another --out."
                )

    def _read_all(self, kind: str) -> list[Trial]:
        names = [name for name in (self.folder / kind).names() if name.endswith(".json") and name[0] != "."]
        with ThreadPoolExecutor(1 if self.folder.is_local else 16) as pool:
            return list(pool.map(lambda name: self._read(f"{kind}/{name}", Trial), names))

    def _read(self, name: str, kind: type[Stored]) -> Stored:
        try:
            return kind.model_validate_json(self.folder.read(name))
        except (FileNotFoundError, ValidationError):
            raise InputError(f"{self.folder / name} is damaged. Restore it, or remove it.") from None
