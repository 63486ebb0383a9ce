"""A kind of target from outside the package goes all the way, with nothing else changed."""

import numpy as np
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import Part, build_graph, open_graph, save_graph
from csa_dist.run.folder import RunFolder

COUNTS = "tests.own.counts:Counts"


@pytest.fixture
def graph(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    counts = np.where(np.arange(600) < 20, -7, rng.poisson(np.exp(1 + x[:, 0])))
    return save_graph(
        build_graph(rng.integers(600, size=(2, 900)), x, counts, task=COUNTS), tmp_path / "graph"
    )


def test_it_is_stored_learned_scored_and_predicted(graph, tmp_path):
    keys = {"data.source": graph, "data.task": COUNTS, "train.epochs": 40, "train.patience": 10}
    result, stored = csa_dist.train("demo", keys, out=tmp_path / "run"), open_graph(graph)
    assert (stored.splits[0] == Part.UNUSED).sum() == 20
    assert result.valid == pytest.approx(min(line["valid"] for line in RunFolder(tmp_path / "run").records()))
    with pytest.raises(InputError, match="--trust-code"):
        csa_dist.predict(tmp_path / "run")
    table = csa_dist.predict(tmp_path / "run", part="test", explain=1, trust_code=True)
    truth = stored.labels[stored.nodes_in(Part.TEST, 0)]
    assert result.test == pytest.approx(np.abs(table["expected_count"] - truth).mean())
    assert result.test < 0.7 * np.abs(truth - np.median(truth)).mean()
    assert csa_dist.report(tmp_path / "run")


def test_a_graphs_code_is_imported_only_on_the_users_word(graph, tmp_path):
    with pytest.raises(InputError, match=r"tests.own.counts:Counts.*data.task"):
        csa_dist.train("demo", {"data.source": graph}, out=tmp_path / "run")


def test_default_leaves_out_what_the_task_has_no_part_for(graph, tmp_path):
    keys = {"data.source": graph, "data.task": COUNTS, "train.epochs": 5}
    assert csa_dist.train("default", keys, out=tmp_path / "run").test < 5
    with pytest.raises(InputError, match=r"model.label_share cannot show"):
        csa_dist.train("default", keys | {"model.label_share": 0.5}, out=tmp_path / "other")
