import threading
import time

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pytest import approx

import csa_dist
from csa_dist.devices.group import Group
from csa_dist.run import progress
from csa_dist.run.fence import Fence
from csa_dist.run.folder import RunFolder
from csa_dist.storage import Folder
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, tiny_config
from tests.waiting import wait_for


def test_the_time_left_ignores_compiling(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "POST_SECONDS", 0)
    trainer, run, estimates = (
        Trainer(tiny_config("train.epochs=100"), awkward_graph()),
        Folder.at(tmp_path),
        [],
    )
    with progress.Poster(run, Fence(run, Group()), lambda: None) as poster:
        for seconds in (60, 0.1, 0.1, 0.1):
            trainer.tally.count_step([1.0] * 6, seconds)
            if trainer.tally.ends_epoch:
                trainer.state.seconds["validation"] = 30
            poster.post(trainer)
            wait_for(lambda: run.has(progress.FILE))
            estimates.append(progress.Status.model_validate_json(run.read(progress.FILE)).seconds_left)
            run.remove(progress.FILE)
    assert estimates == [None, None, approx(29.7), approx(29.6)]


def test_epochs_neither_wait_for_a_store_nor_flood_it(tmp_path, monkeypatch):
    writes, pipe_file = [], MemoryFileSystem.pipe_file

    def watched(fs, path, *arguments, **options):
        writes.append((path.rpartition("/")[2], threading.current_thread() is threading.main_thread()))
        pipe_file(fs, path, *arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "pipe_file", watched)
    out, started = f"memory://{tmp_path.name}", time.monotonic()
    csa_dist.train("demo", ["train.epochs=30", "train.batch_size=5000"], out=out)

    allowed = (time.monotonic() - started) / progress.REMOTE_POST_SECONDS + 2
    assert writes.count(("metrics.jsonl", True)) == 2 and ("progress.json", True) not in writes
    for name in ("metrics.jsonl", "progress.json"):
        assert 0 < writes.count((name, False)) <= allowed
    assert len(RunFolder(out).records()) == 30


def test_a_run_that_was_taken_over_stops_and_writes_no_more(tmp_path):
    def take_over(record):
        if record["epoch"] == 1:
            wait_for(RunFolder(tmp_path).records)
            Fence(Folder.at(tmp_path), Group())

    with pytest.raises(csa_dist.RunError, match="taken over"):
        csa_dist.train("demo", ["train.epochs=500"], out=tmp_path, on_epoch=take_over)
    assert len(RunFolder(tmp_path).records()) == 1
