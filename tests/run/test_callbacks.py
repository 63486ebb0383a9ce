import pytest

import csa_dist
from csa_dist.run.folder import RunFolder


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.ray)])
def test_each_epoch_is_told_once_in_the_callers_process(tmp_path, workers):
    told = []
    csa_dist.train("demo", ["train.epochs=2"], out=tmp_path, on_epoch=told.append)
    more = ["train.max_steps=28", f"cluster.workers={workers}", "cluster.threads=1"]
    csa_dist.train("demo", more, out=tmp_path, on_epoch=told.append)
    assert [record["step"] for record in told] == [8, 16, 24, 28]
    assert told == RunFolder(tmp_path).records()


def test_an_error_in_it_stops_a_run_that_can_then_resume(tmp_path):
    with pytest.raises(ZeroDivisionError):
        csa_dist.train("demo", out=tmp_path, on_epoch=lambda record: 1 / (2 - record["epoch"]))
    assert csa_dist.train("demo", ["train.epochs=3"], out=tmp_path).epochs == 3
