"""The process that Tune keeps for one trial after another, with its graph and compiled kernels."""

from dataclasses import dataclass
from typing import Any

from ray import tune

from csa_dist.config.schema import ClusterConfig
from csa_dist.devices.group import Group
from csa_dist.devices.local import UnusableGpu, checked_device, use_threads
from csa_dist.errors import RunError
from csa_dist.run.graph_source import GraphSource
from csa_dist.search.trial import Runner, Trial
from csa_dist.service.capacity import Plan
from csa_dist.training.state import scalars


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
        self.runner: Any = None
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.latest, self.is_new = Trial.model_validate_json(config["trial"]), True
        return True

    def step(self) -> dict[str, Any]:
        start, self.is_new = self.latest if self.is_new else None, False
        try:
            self.runner = self.runner or self._start_runner()
            self.latest = self.runner.advance(start)
        except Exception as error:
            if not self.runner or isinstance(error, UnusableGpu):  # every trial would fail alike
                return {"done": True, "fatal": f"A worker could not start: {error}"}
            self.cleanup()
            if isinstance(error, RunError) or self.common.plan.use_gpu:
                raise  # a lost worker, or a GPU in an unknown state: Tune tries again in a new process
            self.latest = self.latest.ended_by(error)
        trial, epoch = self.latest, len(self.latest.records)
        figures = scalars(trial.records[-1]) if epoch else {}
        result = {"done": trial.status != "running", "trial": trial.model_dump_json(), "last": figures}
        if trial.status == "running" and epoch in trial.rungs:
            result |= {"epoch": epoch, "valid": trial.merit(trial.rungs[epoch])}
        return result

    def cleanup(self) -> None:
        if self.runner:
            self.runner.close()
        self.runner = None

    def _start_runner(self) -> Any:
        common = self.common
        if common.plan.workers > 1:
            from csa_dist.service.tune_group import GroupRunner  # Train is slow to import

            return GroupRunner(common.source, common.cluster, common.rungs)
        use_threads(common.plan.threads)
        return Runner(common.source.open(), Group(device=checked_device(common.plan.use_gpu)), common.rungs)
