"""One worker's whole part in a run: resume, train, take checkpoints, and write the result."""

import time
from contextlib import ExitStack
from functools import partial
from itertools import count

from csa_dist.config import Config
from csa_dist.devices.group import Group
from csa_dist.graph import Graph
from csa_dist.run.callbacks import OnEpoch
from csa_dist.run.fence import Fence
from csa_dist.run.folder import RunFolder
from csa_dist.run.progress import Poster, note
from csa_dist.run.tensorboard import writing_events
from csa_dist.training.gpu.start import checked_placement
from csa_dist.training.loop import Trainer
from csa_dist.training.state import Result

TRAINING_PER_CHECKPOINT = 30
"""A checkpoint is worth taking once this many times the last one's cost has passed since it."""
MID_EPOCH_SECONDS = 10
"""Within an epoch, it also waits this long."""
STEPS_BETWEEN_VOTES = 16
"""Workers' clocks differ, so they vote on whether it is time; that costs too much to do at every step."""


def train_in_folder(config: Config, out: str, graph: Graph, group: Group, on_epoch: OnEpoch = len) -> Result:
    run, trainer = RunFolder(out), Trainer(config, graph, group, checked_placement)
    fence = Fence(run.folder, group)
    resumed = run.checkpoints.restore(trainer)
    state, timer = trainer.state, _CheckpointTimer(config.checkpoint.every_seconds, group)
    poster = Poster(run.folder, fence, partial(run.extend_records, state.records))
    with ExitStack() as stack:
        if group.leads:
            if summary := trainer.data.placement.summary:
                note(run.folder, summary)
            if resumed:
                note(run.folder, f"Resuming from step {state.step} on {group.size} worker(s).")
            run.write_records(state.records)
            stack.enter_context(writing_events(run.folder, state.records))
        for earlier in state.records:  # a lost group may not have told its last ones
            on_epoch(earlier)
        with poster:
            for record in trainer.run():
                if group.leads:
                    poster.post(trainer)
                if trainer.is_done or timer.is_due(ends_epoch=record is not None):
                    started = time.monotonic()
                    with trainer.tally.timed("checkpoints"):
                        fence.check()
                        run.checkpoints.save(trainer)
                    timer.restart(cost=time.monotonic() - started)
                if record:
                    on_epoch(record)
        trainer.keep_best()
        if group.leads:  # the final scores are slow and need much memory, so the model does not wait for them
            fence.check()
            run.write_records(state.records)
            run.write_model(trainer.network, trainer.evaluator.fitted)
        on_epoch(state.records[-1])
        result = trainer.result()
    if group.leads:
        fence.check()
        if not trainer.evaluator.exact:  # it has been calibrated again, on exact outputs
            run.write_model(trainer.network, trainer.evaluator.fitted)
        run.write_result(result)
    return result


class _CheckpointTimer:
    def __init__(self, longest: float, group: Group) -> None:
        self._longest, self._group = longest, group
        self._stride = STEPS_BETWEEN_VOTES if longest >= MID_EPOCH_SECONDS and group.size > 1 else 1
        self._chances = count(1)
        self.restart(cost=0.0)

    def restart(self, cost: float) -> None:
        self._since, self._worth_it = time.monotonic(), TRAINING_PER_CHECKPOINT * cost

    def is_due(self, ends_epoch: bool) -> bool:
        if next(self._chances) % self._stride and not ends_epoch:
            return False
        wait = min(self._longest, max(self._worth_it, 0 if ends_epoch else MID_EPOCH_SECONDS))
        return self._group.any(time.monotonic() - self._since >= wait)
