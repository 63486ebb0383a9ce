"""The manual's examples, run from their own text."""

import csv
import json
import re
import shlex
from importlib import import_module

import pytest
import yaml
from typer.testing import CliRunner

import csa_dist
from csa_dist.cli.app import app
from csa_dist.config import Config, flatten, load_config
from csa_dist.config.models import MODEL_CONFIGS
from csa_dist.models import option
from csa_dist.search.space import load_space
from tests.manual import code_blocks, page_text


def run_command(line):
    program, name, *arguments = shlex.split(line)
    assert program == "csa-dist"
    import_module(f"csa_dist.cli.{name}")
    outcome = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


def test_the_tutorial_and_the_export_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graph.yaml").write_text(*code_blocks("tutorial", "yaml"))
    names = {}
    for block in code_blocks("tutorial", "(?:python|sh)"):
        if block.startswith("csa-dist"):
            for line in block.splitlines():
                run_command(line)
        else:
            exec(block, names)

    assert json.loads((tmp_path / "run/result.json").read_text())["test"] > 0.95
    with (tmp_path / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    right = [(row["prediction"] == "fraud") == (row["id"] in names["fraud"]) for row in rows]
    assert len(rows) == pytest.approx(400, abs=50) and sum(right) / len(rows) > 0.95
    assert (tmp_path / "new.csv").read_text().splitlines()[1].startswith('"NEW","fraud"')
    assert names["table"]["prediction"].to_pylist() == ["fraud"]

    run_command("csa-dist train demo data.source=graph train.epochs=1 --out gat")  # it reads no edge columns
    for run in ("run", "gat"):
        run_command(f"csa-dist export {run} --out exported --overwrite")
        exec(code_blocks("predict", "python")[0], names)
        assert names["predicted"] == csa_dist.predict(run)["prediction"].to_pylist()


def test_the_plug_ins_example_learns():
    names = {}
    exec(code_blocks("plugin", "python")[0], names)
    data = names["data"]
    assert (names["logits"].argmax(1) == data.y)[data.train_mask].all()
    assert names["csa"].steps == 50 and all(probe.grad.any() for probe in names["csa"].parameters())


def test_every_key_is_listed_with_its_default():
    listed = re.findall(r"^\| `(\w+\.\w+)` \| `(.*?)` \|", page_text("configuration"), re.MULTILINE)
    defaults = flatten(Config().model_dump(mode="json"))
    for kind in MODEL_CONFIGS.values():
        defaults = flatten({"model": kind().model_dump(mode="json")}) | defaults
    assert {key: yaml.safe_load(text) for key, text in listed} == defaults


def test_the_yaml_examples_load():
    (recipe,), (space,) = (code_blocks(page, "yaml") for page in ("configuration", "search"))
    assert load_config(yaml.safe_load(recipe)).csa.weights == {0: 0.4, 1: 0.1}
    corners = load_space(yaml.safe_load(space), load_config("demo"))[0].corners()
    assert {(each.model.name, option(each.model, "label_share")) for each in corners} == {
        ("gat", 0),
        ("unimp", 0),
        ("unimp", 0.3),
    }
