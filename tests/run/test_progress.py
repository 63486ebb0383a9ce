from pytest import approx

from csa_dist.run import progress
from csa_dist.storage import Folder
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, tiny_config


def test_the_time_left_ignores_compiling(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "POST_SECONDS", 0)
    trainer, run, estimates = (
        Trainer(tiny_config("train.epochs=100"), awkward_graph()),
        Folder.at(tmp_path),
        [],
    )
    poster = progress.Poster(run)
    for seconds in (60, 0.1, 0.1, 0.1):
        trainer.tally.count_step([1.0] * 6, seconds)
        if trainer.tally.ends_epoch:
            trainer.state.seconds["validation"] = 30
        with poster:
            poster.post(trainer)
        estimates.append(progress.Status.model_validate_json(run.read(progress.FILE)).seconds_left)
    assert estimates == [None, None, approx(29.7), approx(29.6)]
