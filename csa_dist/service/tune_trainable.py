"""The process that Tune keeps for one trial after another, with its graph and compiled kernels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from ray import tune

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.group import Group
from csa_dist.errors import RunError
from csa_dist.run.graph_source import GraphSource
from csa_dist.search.trial import Runner, Trial
from csa_dist.service.capacity import Plan, use_threads

if TYPE_CHECKING:
    from csa_dist.service.tune_group import GroupRunner


@dataclass(frozen=True)
class TrialSetup:
    """What all trials have in common."""

    source: GraphSource
    cluster: ClusterConfig
    plan: Plan
    rungs: list[int]


class TrialTrainable(tune.Trainable):
    common: TrialSetup

    def setup(self, config: dict[str, Any]) -> None:
        self.runner: Runner | GroupRunner | None = None
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.latest, self.is_new = Trial.model_validate_json(config["trial"]), True
        return True

    def step(self) -> dict[str, Any]:
        try:
            self.runner = self.runner or self._start_runner()
        except Exception as error:  # every other trial would fail in the same way
            return {"done": True, "fatal": f"A worker could not start: {error}"}
        start, self.is_new = self.latest if self.is_new else None, False
        try:
            self.latest = self.runner.advance(start)
        except Exception as error:
            self.cleanup()
            if isinstance(error, RunError) or self.common.plan.use_gpu:
                raise  # a lost worker, or a GPU in an unknown state: Tune tries again in a new process
            self.latest = self.latest.ended_by(error)
        trial, epoch = self.latest, len(self.latest.records)
        running = trial.status == "running"
        judged = (
            {"epoch": epoch, "valid": trial.merit(trial.rungs[epoch])}
            if running and epoch in trial.rungs
            else {}
        )
        return {"done": not running, "trial": trial.model_dump_json(), **judged}

    def cleanup(self) -> None:
        if self.runner:
            self.runner.close()
        self.runner = None

    def _start_runner(self) -> "Runner | GroupRunner":
        common = self.common
        if common.plan.workers > 1:
            from csa_dist.service.tune_group import GroupRunner  # Train is slow to import

            return GroupRunner(common.source, common.cluster, common.rungs)
        use_threads(common.plan.threads)
        device = torch.device("cuda" if common.plan.use_gpu else "cpu")
        return Runner(common.source.open(), Group(device=device), common.rungs)
