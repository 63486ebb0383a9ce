"""One worker's whole part in a run: resume, train, take checkpoints, and write the result."""

import time

from csa_dist.config import Config
from csa_dist.console import console
from csa_dist.engine.group import Group
from csa_dist.engine.progress import Poster
from csa_dist.engine.run_folder import RunFolder
from csa_dist.engine.state import Result
from csa_dist.engine.trainer import Trainer
from csa_dist.graph import open_graph

TRAINING_PER_CHECKPOINT = 30
"""An epoch ends without a checkpoint unless this many times the last one's cost has passed since it."""


def work(config: Config, graph_location: str, out: str, group: Group) -> Result:
    run, trainer = RunFolder(out), Trainer(config, open_graph(graph_location), group)
    if run.checkpoints.restore(trainer) and group.leads:
        console.print(f"Resuming from step {trainer.state.step}.")
    if group.leads:
        run.write_records(trainer.state.records)
    poster = Poster(run.folder)
    saved_at, cost = time.monotonic(), 0.0
    for record in trainer.run():
        if group.leads:
            if record:
                run.add_record(record)
            poster.post(trainer)
        waited = time.monotonic() - saved_at
        last = trainer.state.step == trainer.planned_steps or trainer.state.stopped_early
        epoch_is_worth_it = record is not None and waited >= TRAINING_PER_CHECKPOINT * cost
        if group.any(last or epoch_is_worth_it or waited >= config.checkpoint.every_seconds):
            started = time.monotonic()
            with trainer.timed("checkpoints"):
                run.checkpoints.save(trainer)
            saved_at = time.monotonic()
            cost = saved_at - started
    result = trainer.finish()
    if group.leads:
        run.write_records(trainer.state.records)
        run.complete(trainer.network, result)
    return result
