"""What each release stored still opens. A sample holds a graph made from tables, a run of one epoch on it,
that run's predictions, and a search.
"""

import json
import tarfile
from operator import attrgetter
from pathlib import Path

import pytest
from pyarrow import csv

import csa_dist
from csa_dist.search.comparison import Comparison, Design
from csa_dist.search.folder import StudyFolder
from csa_dist.training.loop import Trainer
from tests.examples import EVERY_MODEL, awkward_graph, tiny_config


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def sample(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_run_predicts_what_it_did(sample):
    then, now = csv.read_csv("predictions.csv"), csa_dist.predict("run", graph="graph")
    assert now["id"].to_pylist() == then["id"].to_pylist()
    assert now["probability_ok"].to_numpy() == pytest.approx(then["probability_ok"].to_numpy(), abs=1e-6)


def test_a_run_goes_on_from_its_checkpoint(sample):
    result = csa_dist.train("run/config.yaml", ["train.epochs=2"], out="run")
    assert result.epochs == 2 and "Resuming from step 3" in Path("run/events.log").read_text()


def test_a_search_is_reported_whole(sample):
    folder = StudyFolder("search")
    assert len(folder.trials()) == 2 and len(folder.runs()) == 4
    assert folder.verdict().sentence in Path(csa_dist.report("search")).read_text()


def test_a_comparison_repeats_none_of_its_stored_runs(sample):
    folder = StudyFolder("search")
    runs = list(folder.runs().values())
    schemes, seeds = (
        {value(run.config) for run in runs} for value in map(attrgetter, ("csa.scheme", "train.seed"))
    )
    design = Design(runs[0].config, sorted(schemes), [0], sorted(seeds))
    assert not Comparison(design, folder.manifest().graph, folder).waiting


LOSSES = json.loads((Path(__file__).parent / "0.1.0-losses.json").read_text())


@pytest.mark.parametrize("case", LOSSES)
def test_fifty_steps_have_the_first_releases_losses(case):
    model, scheme = case.split()
    keys = (
        f"csa.scheme={scheme}",
        "csa.layers=1,2",
        "train.epochs=99",
        "train.max_steps=50",
        "eval.enabled=false",
    )
    trainer = Trainer(tiny_config(*EVERY_MODEL[model], *keys), awkward_graph())
    assert [trainer.state.final_loss for _ in trainer.run()] == pytest.approx(LOSSES[case], rel=1e-4)
