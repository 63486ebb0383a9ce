import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import csa_dist
from csa_dist.errors import InputError
from csa_dist.graph import synthetic_graph
from tests.search.examples import RECIPE

MARKUP = '<img src="x.png"> & $1$'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    graph, out = synthetic_graph(300), tmp_path_factory.mktemp("run")
    info = graph.info.model_copy(update={"name": MARKUP, "classes": [MARKUP, *graph.info.classes[1:]]})
    csa_dist.train(RECIPE, out=out, data=replace(graph, info=info))
    return out


def test_a_runs_page_is_whole_and_self_contained(run):
    page = Path(csa_dist.report(run)).read_text()
    charts = re.findall("<figcaption>(.*)</figcaption>", page)
    wanted = ["Validation accuracy", "Causal effect", "History coverage", "History age"]
    assert {*wanted, "Attention entropy, layer 2", "Same-class attention, layer 1"} <= set(charts)
    assert "Scores by class" in page and "Where the time went" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * len(charts)
    assert MARKUP not in page and page.count("&lt;img src=") >= 3


def test_an_unfinished_run_is_shown_as_far_as_it_has_come(run, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    (tmp_path / "result.json").unlink()
    assert "not finished: it has done 12 epoch" in Path(csa_dist.report(tmp_path)).read_text()
    (tmp_path / "metrics.jsonl").write_text("")
    assert "<figure" not in Path(csa_dist.report(tmp_path)).read_text()


def test_a_run_without_scores_or_csa_has_no_empty_chart(tmp_path):
    csa_dist.train("demo", ["eval.enabled=false", "csa.scheme=none", "train.max_steps=1"], out=tmp_path)
    assert Path(csa_dist.report(tmp_path)).read_text().count("<figure") == 1


def test_it_replaces_nothing_but_a_report(run, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        csa_dist.report(run, out=tmp_path / "mine.html")
    with pytest.raises(InputError, match=r"ends in \.html"):
        csa_dist.report(run, out=run / "result.json")
    with pytest.raises(InputError, match="is not a folder that"):
        csa_dist.report(tmp_path)
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_a_report_is_replaced_wherever_it_was_moved_but_not_once_it_is_edited(run, tmp_path):
    page, link = Path(shutil.copy(csa_dist.report(run), tmp_path)), tmp_path / "latest.html"
    page.chmod(0o600)
    link.symlink_to(page)
    csa_dist.report(run, out=link)
    assert link.is_symlink() and page.stat().st_mode & 0o777 == 0o600
    page.write_text(page.read_text().replace("<body>", "<body>My notes"))
    with pytest.raises(InputError, match="--overwrite"):
        csa_dist.report(run, out=page)
    assert "My notes" in page.read_text()
    assert "My notes" not in Path(csa_dist.report(run, out=page, overwrite=True)).read_text()
