"""One worker's part of a step. All is in tensors, so that a captured GPU step can be given another."""

from dataclasses import dataclass

from torch import Tensor

from csa_dist.ops import Draws


@dataclass(frozen=True)
class Batch:
    seeds: Tensor  # int32; -1 is padding
    draws: Draws
    step: Tensor  # int64 [1], counted from 0
    size: Tensor  # [1]: the number of seeds over all workers
    capacity: int | None = None  # with fixed shapes, enough slots for all in-edges of the seeds
    features: Tensor | None = None  # the first layer's rows, if they were fetched ahead

    @property
    def tensors(self) -> list[Tensor]:
        fetched = [] if self.features is None else [self.features]
        return [self.seeds, self.draws.keys, self.step, self.size, *fetched]

    @property
    def shapes(self) -> tuple[int, int | None]:
        """All shapes in a padded step follow from these."""
        return len(self.seeds), self.capacity

    def clone(self) -> "Batch":
        seeds, keys, step, size, *fetched = (tensor.clone() for tensor in self.tensors)
        return Batch(seeds, Draws(keys), step, size, self.capacity, *fetched)
