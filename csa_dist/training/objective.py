"""A task's loss on some seeds."""

from dataclasses import dataclass

from torch import Tensor

from csa_dist.tasks import Task


@dataclass(frozen=True)
class TaskObjective:
    task: Task
    targets: Tensor
    total: Tensor | int  # the number of seeds over all workers, so that their losses sum to a mean
    weights: Tensor | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def loss(self, outputs: Tensor) -> Tensor:
        return self.task.loss(_widened(outputs), self.targets, self.weights) / self.total

    def margin(self, outputs: Tensor) -> Tensor:
        return self.task.margin(_widened(outputs), self.targets) / self.total


def _widened(outputs: Tensor) -> Tensor:
    return outputs.float() if outputs.element_size() < 4 else outputs
