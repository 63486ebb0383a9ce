"""Nothing of the user's is lost to `train`, and a finished model is never withdrawn."""

import json
import shutil

import pytest

import csa_dist
from csa_dist import InputError, RunError
from csa_dist.graph import save_graph
from csa_dist.training.evaluation import Evaluator
from tests.examples import awkward_graph, tiny_config


@pytest.fixture
def train(tmp_path):
    source = f"data.source={save_graph(awkward_graph(), tmp_path / 'project/graph')}"
    return lambda *keys, **options: csa_dist.train(
        tiny_config(source, *keys), out=tmp_path / "project/run", **options
    )


@pytest.fixture
def run(tmp_path):
    return tmp_path / "project/run"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["run.json", "study.json"])
@pytest.mark.parametrize(
    "text", ["", "{}", '{"graph": "cora"}', '{"format": 1, "graph": "g", "lr": 1}', "[1]"]
)
def test_another_programs_folder_is_left_alone(tmp_path, name, text):
    (tmp_path / "checkpoints/step-1").mkdir(parents=True)
    for file in (name, "config.yaml", "model.safetensors", "checkpoints/step-1/mine"):
        (tmp_path / file).write_text(text)
    before = contents(tmp_path)
    for command in (csa_dist.train, csa_dist.compare):
        with pytest.raises(InputError, match="holds other files"):
            command("demo", out=tmp_path)
    assert contents(tmp_path) == before


def test_a_newer_format_asks_for_an_upgrade(train, run):
    train()
    (run / "run.json").write_text(json.dumps({"program": "csa-dist", "format": 99}))
    with pytest.raises(InputError, match="run format 99"):
        train()


def test_a_finished_model_is_usable_until_its_successor_is_whole(train, run):
    result, before, seen = train(), csa_dist.predict(run), []
    train("train.epochs=5", on_epoch=lambda record: seen.append(csa_dist.predict(run)))
    assert seen == [before, before] and json.loads((run / "result.json").read_text())["steps"] > result.steps


def test_damaged_checkpoints_do_not_cost_the_finished_model(train, run):
    result, before = train(), csa_dist.predict(run)
    for file in run.glob("checkpoints/*/state.safetensors"):
        file.write_bytes(b"damaged")
    with pytest.raises(RunError, match="No checkpoint"):
        train("train.epochs=5")
    assert csa_dist.predict(run) == before and train() == result


def test_the_model_is_there_even_if_the_final_scores_fail(train, run, monkeypatch):
    def fail(*_):
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Evaluator, "final_scores", fail)
        train()
    early = csa_dist.predict(run)
    assert train().test and csa_dist.predict(run)["prediction"] == early["prediction"]


def test_a_graph_and_its_run_can_be_moved_together(train, run, tmp_path):
    train()
    before = csa_dist.predict(run)
    moved = shutil.move(tmp_path / "project", tmp_path / "elsewhere") / "run"
    assert csa_dist.predict(moved) == before
    assert csa_dist.train(moved / "config.yaml", ["train.epochs=4"], out=moved).epochs == 4


def test_a_rerun_clears_a_killed_runs_drafts(train, run):
    train()
    draft = run / "checkpoints" / f".state.safetensors.{'0' * 32}.partial"
    draft.write_bytes(b"half")
    train("train.epochs=4")
    assert not draft.exists()
