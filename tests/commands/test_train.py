import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

import csa_dist
from csa_dist import InputError, RunError
from csa_dist.graph import Part, save_graph
from tests.examples import awkward_graph, edge_index, tiny_config
from tests.model_files import model_tensors
from tests.waiting import wait_for

COMMAND = [sys.executable, "-m", "csa_dist"]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    graph = tmp_path_factory.mktemp("graph")
    save_graph(awkward_graph(), graph)
    return lambda out, *overrides: csa_dist.train(tiny_config(f"data.source={graph}", *overrides), out=out)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name[0] != "."}


def records(run):
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return [(line["epoch"], line["step"], line["loss"], line["valid"]) for line in lines]


def checkpoints(run):
    return sorted(manifest.parent for manifest in run.glob("checkpoints/*/manifest.json"))


def assert_identical(first, second):
    assert records(first) == records(second)
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


def test_a_run_writes_its_files_and_is_then_finished(train, tmp_path, capfd):
    result = train(tmp_path)
    stored = json.loads((tmp_path / "result.json").read_text())
    assert (stored["metric"], stored["steps"], stored["test"]) == ("accuracy", 9, result.test)
    assert [line[:2] for line in records(tmp_path)] == [(1, 3), (2, 6), (3, 9)]
    before = contents(tmp_path)
    assert csa_dist.train(tmp_path / "config.yaml", out=tmp_path) == result
    assert "is finished" in capfd.readouterr().err and contents(tmp_path) == before


@pytest.mark.parametrize("first_part", ["train.epochs=2", "train.max_steps=4"])
def test_a_longer_run_goes_on_as_an_unbroken_one(train, tmp_path, first_part):
    train(tmp_path / "unbroken", "train.epochs=5", "csa.layers=1,2")
    train(tmp_path / "grown", first_part, "csa.layers=1,2")
    train(tmp_path / "grown", "train.epochs=5", "csa.layers=1,2")
    assert_identical(tmp_path / "unbroken", tmp_path / "grown")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.seed=1", "train.seed was 0.*train .*config.yaml"),
        ("csa.weight=1", "csa.weight"),
        ("train.epochs=2", "train.epochs"),
        ("data.source=demo", "data.source is not the graph"),
    ],
)
def test_a_change_to_the_steps_taken_is_refused(train, tmp_path, change, message):
    train(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        train(tmp_path, change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.name=gta", "Did you mean 'gat'"),
        ("csa.scheme=IV", "Unknown csa.scheme"),
        ("csa.bounds=[-1,1]", "csa.bounds"),
        ("data.split=1", "data.split"),
        ("data.source=nowhere", "nowhere"),
        ("model.label_share=0.5", "gat has no key 'model.label_share'"),
        ("cluster.workers=64", "cluster.workers is 64"),
    ],
)
def test_bad_input_leaves_no_trace(train, tmp_path, override, message):
    if override.startswith("cluster") and os.cpu_count() >= 64:
        pytest.skip("this machine has room for 64 workers")
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", override)
    assert not (tmp_path / "run").exists()


def test_a_folder_of_other_files_is_left_alone(train, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        train(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(train, tmp_path, monkeypatch):
    from csa_dist.training.step import Step

    def spoiled(step, batch, healthy=Step.gradient):
        if int(batch.step) == 4:
            step.optimizer.weights[0] = torch.inf
        return healthy(step, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Step, "gradient", spoiled)
        with pytest.raises(RunError, match="not a finite number at step 5"):
            train(tmp_path / "stopped", "checkpoint.every_seconds=0")
    assert checkpoints(tmp_path / "stopped")[-1].name.endswith("004")
    assert not (tmp_path / "stopped/result.json").exists()
    train(tmp_path / "stopped")
    train(tmp_path / "unbroken")
    assert_identical(tmp_path / "unbroken", tmp_path / "stopped")


def test_a_pyg_data_object_trains_as_its_prepared_graph(train, tmp_path):
    graph = awkward_graph()
    parts = {"train_mask": Part.TRAIN, "val_mask": Part.VALID, "test_mask": Part.TEST}
    masks = {name: torch.tensor(graph.splits[0] == part) for name, part in parts.items()}
    data = Data(torch.tensor(graph.features), edge_index(graph), y=torch.tensor(graph.labels), **masks)
    csa_dist.train(tiny_config(), out=tmp_path / "object", data=data)
    train(tmp_path / "prepared")
    assert_identical(tmp_path / "object", tmp_path / "prepared")


def test_the_command_explains_a_mistake_without_a_traceback(tmp_path):
    done = subprocess.run(
        [*COMMAND, "train", "demo", "csa.layer=3", "--out", tmp_path], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (
        2,
        "error: Unknown key 'csa.layer'. Did you mean 'csa.layers'?\n",
    )


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout and "typer" in imported
    assert not imported & {"torch", "ray", "numba", "numpy", "pyarrow"}


@pytest.mark.ray
def test_a_killed_run_ends_the_same_on_another_worker_count(tmp_path):
    keys = ["train.epochs=4", "train.learning_rate=0.001", "checkpoint.every_seconds=0", "cluster.threads=1"]
    killed = tmp_path / "killed"
    with subprocess.Popen([*COMMAND, "train", "demo", *keys, "--out", killed]) as process:
        wait_for(lambda: any(path.name >= "step-000000010" for path in checkpoints(killed)))
        process.send_signal(signal.SIGKILL)
    assert not (killed / "result.json").exists()
    command = [*COMMAND, "train", "demo", *keys, "cluster.workers=2", "--out", killed]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    unbroken = csa_dist.train("demo", keys[:2], out=tmp_path / "unbroken")
    assert f"test accuracy {unbroken.test:.4f}" in done.stdout and "2 worker(s)" in done.stdout
    for ours, theirs in zip(records(killed), records(tmp_path / "unbroken"), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-5)
    files = (run / "model.safetensors" for run in (killed, tmp_path / "unbroken"))
    assert_close(*(model_tensors(file.read_bytes()) for file in files), rtol=0, atol=1e-4)


def test_gat_without_csa_reaches_its_published_accuracy_on_cora(shared_data, tmp_path):
    keys = {"data.root": shared_data / "pyg", "csa.scheme": "none"}
    scores = [
        csa_dist.train("small-gat", keys | {"data.split": n}, out=tmp_path / str(n)).test for n in range(10)
    ]
    assert sum(scores) / 10 >= 0.853


def test_a_recipe_without_a_graph_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"names no graph. Add data.source"):
        csa_dist.train("default", out=tmp_path)


def test_it_says_what_it_read_what_it_assumed_and_what_it_never_saw(tmp_path, capfd):
    graph = awkward_graph()
    data = Data(torch.tensor(graph.features), edge_index(graph), y=torch.tensor(graph.labels))
    result = csa_dist.train(tiny_config("train.max_steps=1"), out=tmp_path, data=data)
    said = capfd.readouterr().err
    assert "157 nodes" in said and "Task: multiclass" in said and "No split was given" in said
    assert "67% of the training nodes never trained on" in str(result) and len(repr(result)) < 250


def test_the_package_and_the_help_show_what_there_is():
    assert {"train", "predict", "submit"} <= set(dir(csa_dist))
    assert (
        "small-fagcn" in subprocess.run([*COMMAND, "train", "--help"], capture_output=True, text=True).stdout
    )


def test_a_csa_key_that_would_do_nothing_is_refused_however_it_is_given(tmp_path):
    arguments = ["train", "default", "data.source=demo", "csa.weight=0.3", "--out", tmp_path]
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == 2 and "csa.weight would do nothing" in done.stderr
    with pytest.raises(InputError, match=r"csa.layers would do nothing"):
        csa_dist.train({"extends": "default", "data.source": "demo", "csa": {"layers": 2}}, out=tmp_path)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        (["train.max_steps=2"], "Raise train.max_steps"),
        (["train.epochs=50", "train.patience=1", "train.learning_rate=1e-12"], "It stopped improving"),
    ],
)
def test_a_finished_run_names_the_limit_that_ended_it(train, tmp_path, capfd, keys, advice):
    assert train(tmp_path, *keys) == train(tmp_path, *keys)
    assert advice in capfd.readouterr().err


def test_a_resumed_run_says_what_its_auto_keys_keep(train, tmp_path, capfd):
    assert train(tmp_path, "train.epochs=2") == train(tmp_path, "train.epochs=auto")
    assert "Kept, as --out has them: train.epochs=2" in capfd.readouterr().err


@pytest.mark.parametrize(
    "keys",
    [
        ["sampling.method=labor", "sampling.fanout=all"],
        ["model.bins=3", "model.summaries=false", "model.trees=false"],
    ],
)
def test_a_key_that_another_switches_off_is_refused(keys, tmp_path):
    with pytest.raises(InputError, match="would do nothing"):
        csa_dist.train("default", ["data.source=demo", *keys], out=tmp_path)
