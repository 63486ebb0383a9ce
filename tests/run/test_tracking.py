import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.run.folder import RunFolder


def test_mlflow_gets_one_run_with_every_epoch_even_after_a_resume(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    for epochs in (2, 3):
        result = csa_dist.train("demo", [f"train.epochs={epochs}"], out="first", track="mlflow")
    (run,) = mlflow.search_runs(output_format="list")
    assert (run.info.run_name, run.info.status, run.data.params["model.heads"]) == ("first", "FINISHED", "4")
    curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "valid")
    assert [(point.step, point.value) for point in curve] == [
        (line["epoch"], line["valid"]) for line in RunFolder("first").records()
    ]
    assert run.data.metrics["final_test/accuracy"] == result.test

    untracked = csa_dist.train("demo", ["train.epochs=1"], out="second")
    csa_dist.train("demo", ["train.epochs=1"], out="second", track="mlflow")
    (run,) = mlflow.search_runs(filter_string="run_name = 'second'", output_format="list")
    assert run.data.metrics["final_test/accuracy"] == untracked.test


def test_weights_and_biases_gets_the_callers_open_run_filled_in(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for folder in ("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(folder, str(tmp_path))
    wandb = pytest.importorskip("wandb")
    with wandb.init(
        mode="offline", settings=wandb.Settings(x_disable_stats=True, x_disable_meta=True)
    ) as run:
        result = csa_dist.train("demo", ["train.epochs=2"], out=tmp_path / "run", track="wandb")
        assert (run.config["model.heads"], run.summary["epoch"]) == (4, 2)
        assert run.summary["final_test/accuracy"] == result.test
    wandb.teardown()


def test_an_unknown_tracker_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'mlflow'"):
        csa_dist.train("demo", out=tmp_path, track="mlfow")
