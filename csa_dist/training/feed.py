"""The seeds of each of one worker's steps, on its device."""

from collections.abc import Iterator

import numpy as np
import torch

from csa_dist.config import Config
from csa_dist.devices.group import Group
from csa_dist.ops import Draws, Purpose
from csa_dist.ops.draws import step_keys
from csa_dist.sampling import Schedule
from csa_dist.training.batch import Seeds
from csa_dist.training.gpu.padding import Padding
from csa_dist.training.gpu.prefetch import prefetching
from csa_dist.training.loading import Loader


class Feed:
    def __init__(self, config: Config, schedule: Schedule, loader: Loader, group: Group) -> None:
        self.config, self.schedule, self.loader, self.group = config, schedule, loader, group
        self.padding = Padding(loader.data.graph.offsets, loader.sampler.self_loops)
        self._prefetch = prefetching(loader)

    def epoch_from(self, step: int) -> Iterator[Seeds]:
        """From `step` to the end of its epoch."""
        data, (index, done) = self.loader.data, divmod(step, self.schedule.steps_per_epoch)
        epoch = self.schedule.epoch(index, self.group.rank, self.group.size)
        self.show_resting(epoch.resting)
        steps = np.arange(len(epoch.batches)) + step - done
        keys = step_keys(self.config.train.seed, steps, self.config.model.layers)
        keys_of, step_of, total_of = map(data.place, (keys, steps[:, None], epoch.batch_sizes[:, None]))
        padded = data.place(self.padding.pad(epoch.batches)) if data.placement.fixed_shapes else None
        capacity = None if padded is None else self.padding.capacity
        for place in range(done, len(steps)):
            nodes = data.place(epoch.batches[place]) if padded is None else padded[place]
            self._seed_torch(int(keys[place, Purpose.ORDER, 0]))
            yield self._prefetch(
                Seeds(nodes, Draws(keys_of[place]), step_of[place], total_of[place], capacity)
            )

    def show_resting(self, nodes: np.ndarray) -> None:
        """A model with label input sees the targets of the nodes that are no worker's seeds in an epoch."""
        if self.schedule.resting_share:
            self.loader.show_targets_of(self.loader.data.place(nodes))

    def _seed_torch(self, key: int) -> None:
        """For a user's model that draws from torch's own generator: a step then repeats after a resume."""
        device = self.group.device
        generator = torch.default_generator
        if device.type == "cuda":
            generator = torch.cuda.default_generators[device.index or 0]
        generator.manual_seed(key + self.group.rank)
