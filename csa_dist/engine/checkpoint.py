"""Checkpoints: the model, the optimiser and every history shard at one step.

checkpoints/step-000000385/
    state.safetensors        weights, best weights and Adam's moments
    history-07.safetensors   one for each shard, written by its owner and readable by any worker
    manifest.json            written last, so it commits the rest: format, progress, each file's CRC-32
"""

import re
import zlib

import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor

from csa_dist.config.schema import SHARDS
from csa_dist.console import console
from csa_dist.engine.state import RunState
from csa_dist.engine.trainer import Trainer
from csa_dist.errors import RunError
from csa_dist.storage import Folder

FORMAT = 1
MANIFEST, SHARED = "manifest.json", "state.safetensors"
FILES = [*(f"history-{shard:02}.safetensors" for shard in range(SHARDS)), SHARED]


class Manifest(BaseModel):
    format: int = FORMAT
    checksums: dict[str, int]
    state: RunState


class Checkpoints:
    def __init__(self, run: Folder) -> None:
        self.folder = run / "checkpoints"

    def steps(self) -> list[int]:
        """The committed checkpoints, newest first."""
        return [step for step in self._all_steps() if (self.folder / _name(step)).has(MANIFEST)]

    def save(self, trainer: Trainer) -> None:
        """Every worker calls this at the same step."""
        trainer.check_finite()
        group, step = trainer.group, trainer.state.step
        target = self.folder / _name(step)
        checksums = torch.zeros(len(FILES), dtype=torch.int64)
        for name, tensors in _files(trainer, with_shared=group.leads).items():
            content = save({key: tensor.to("cpu", copy=True) for key, tensor in tensors.items()})
            target.write(name, content)
            checksums[FILES.index(name)] = zlib.crc32(content)
        written = dict(zip(FILES, group.sum_(checksums.to(group.device)).tolist(), strict=True))
        if group.leads:
            names = FILES if trainer.step.history.stores else [SHARED]
            manifest = Manifest(checksums={name: written[name] for name in names}, state=trainer.state)
            target.write(MANIFEST, manifest.model_dump_json())
            self._prune(step, trainer.config.checkpoint.keep)

    def restore(self, trainer: Trainer) -> bool:
        """Load the newest checkpoint that is whole on every worker. False if none was ever committed.

        Steps are repeatable, so going back to an older checkpoint costs time but changes no result.
        """
        steps, problem = self.steps(), None
        for step in steps:
            problem = self._load(trainer, self.folder / _name(step))
            if problem:
                console.print(f"The checkpoint of step {step} cannot be used: {problem}.")
            if not trainer.group.any(problem is not None):
                return True
        if steps:
            raise RunError(
                f"No checkpoint in {self.folder} is whole: {problem or 'a history shard is unreadable'}. "
                "Restore the files, or remove that folder to train again from the start."
            )
        return False

    def _load(self, trainer: Trainer, source: Folder) -> str | None:
        """Return what is wrong with the checkpoint, if anything is."""
        name = MANIFEST
        try:
            manifest = Manifest.model_validate_json(source.read(MANIFEST))
            if manifest.format != FORMAT:
                raise RunError(
                    f"{source} has checkpoint format {manifest.format}. Upgrade csa-dist to read it."
                )
            for name, views in _files(trainer, with_shared=True).items():
                content = source.read(name)
                if zlib.crc32(content) != manifest.checksums[name]:
                    return f"{name} is damaged"
                stored = load(content)
                for key, view in views.items():
                    view.copy_(stored[key])
        except FileNotFoundError:
            return f"{name} is missing"
        except (ValueError, KeyError):
            return f"{name} is damaged"
        trainer.state = manifest.state
        return None

    def _all_steps(self) -> list[int]:
        found = (re.fullmatch(r"step-(\d+)", name) for name in self.folder.names())
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def _prune(self, newest: int, keep: int) -> None:
        """Later steps can only be damaged or unfinished: this run would have resumed from a whole one."""
        kept = [step for step in self.steps() if step <= newest][:keep]
        for step in self._all_steps():
            if step not in kept:
                (self.folder / _name(step)).remove(MANIFEST)
                self.folder.remove(_name(step))


def _name(step: int) -> str:
    return f"step-{step:09}"


def _files(trainer: Trainer, with_shared: bool) -> dict[str, dict[str, Tensor]]:
    history = trainer.step.history
    shards = {FILES[shard]: history.shard(shard) for shard in history.shards if history.stores}
    return shards | ({SHARED: trainer.tensors()} if with_shared else {})
