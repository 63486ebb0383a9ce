"""The folder of a search or a comparison. It holds JSON alone, and each file appears whole or not at all.

study.json      what is being searched or compared
trials/         a search's finished trials
runs/           the verdict's finished runs, each named by its settings
verdict.json    written last
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from pydantic import BaseModel

from csa_dist.config import Config
from csa_dist.errors import InputError
from csa_dist.graph import GraphInfo
from csa_dist.run.output import OutputFolder, settings_of
from csa_dist.search.trial import Trial
from csa_dist.search.verdict import Verdict

FORMAT = 2
MANIFEST, VERDICT, VERDICT_TEXT = "study.json", "verdict.json", "verdict.txt"
BEST, TABLE = "best.yaml", "trials.parquet"


class Manifest(BaseModel):
    program: Literal["csa-dist"] = "csa-dist"
    format: int = FORMAT
    kind: Literal["search", "comparison"]
    config: Config
    graph: GraphInfo
    search: dict[str, Any] = {}  # the space, and the options that a resumed search must keep

    def identity(self) -> dict[str, Any]:
        return {"the graph": self.graph.fingerprint} | settings_of(self.config) | self.search


class StudyFolder(OutputFolder):
    kind, format, manifest_name = "search or comparison", FORMAT, MANIFEST
    manifest_keys = set(Manifest.model_fields) - {"program"}, set(Manifest.model_fields)

    def begin(self, manifest: Manifest) -> None:
        """Start, or agree to go on from what is there."""
        if self.folder.has(MANIFEST):
            before = self.manifest()
            if before.kind != manifest.kind:
                raise InputError(f"{self.folder} holds a {before.kind}. Give --out a new folder.")
            if self.has_trials():
                self.check_same(before.identity(), manifest.identity(), "The trials would not be comparable")
        self.folder.write(MANIFEST, manifest.model_dump_json(indent=2))

    def has_trials(self) -> bool:
        return bool((self.folder / "trials").names() or (self.folder / "runs").names())

    def manifest(self) -> Manifest:
        if not self.is_ours():
            raise InputError(f"{self.folder} has no {MANIFEST} that csa-dist wrote.")
        return self.read(MANIFEST, Manifest)

    def trials(self) -> list[Trial]:
        return self._read_all("trials")

    def runs(self) -> dict[str, Trial]:
        return {run.name: run for run in self._read_all("runs")}

    def add_trial(self, trial: Trial) -> None:
        self.folder.write(f"trials/{trial.name}.json", trial.model_dump_json())

    def add_run(self, run: Trial) -> None:
        self.folder.write(f"runs/{run.name}.json", run.model_dump_json())

    def verdict(self) -> Verdict | None:
        return self.read(VERDICT, Verdict) if self.folder.has(VERDICT) else None

    def reopen(self) -> None:
        """Take the verdict back, since more trials may change it."""
        self.folder.remove(VERDICT)
        self.folder.remove(VERDICT_TEXT)

    def conclude(self, verdict: Verdict) -> None:
        self.folder.write(VERDICT_TEXT, f"{verdict}\n")
        self.folder.write(VERDICT, verdict.model_dump_json(indent=2) + "\n")

    def _read_all(self, kind: str) -> list[Trial]:
        names = [name for name in (self.folder / kind).names() if name.endswith(".json") and name[0] != "."]
        with ThreadPoolExecutor(1 if self.folder.is_local else 16) as pool:
            return list(pool.map(lambda name: self.read(f"{kind}/{name}", Trial), names))
