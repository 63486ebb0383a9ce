"""The default recipe where positives are rare: what it flags, and how a user moves that."""

import numpy as np
import pytest
from sklearn import metrics as sk

import csa_dist
from csa_dist.errors import InputError
from csa_dist.graph import build_graph, save_graph


def rare_graph(seed, signal):
    random = np.random.default_rng(seed)
    labels = (random.random(2000) < 0.1).astype(np.int64)
    features = random.normal(size=(2000, 8)) + signal * labels[:, None]
    return build_graph(random.integers(2000, size=(2, 6000)), features, labels)


def outcomes(run, graph, part, **options):
    table = csa_dist.predict(run, part=part, **options)
    return graph.labels[table["id"]], np.asarray(table["prediction"]), np.asarray(table["probability_1"])


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    folder, graph = tmp_path_factory.mktemp("rare"), rare_graph(0, 0.7)
    source = save_graph(graph, folder / "graph")
    csa_dist.train("default", {"data.source": source, "train.epochs": 60}, out=folder / "run")
    return folder / "run", graph


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_an_easy_graphs_positives_are_found(tmp_path, seed):
    result = csa_dist.train("default", {"train.seed": seed}, data=rare_graph(seed, 2), out=tmp_path)
    assert result.per_class["test"][1]["recall"] >= 0.5


def test_probabilities_add_up_to_the_positives(hard):
    truth, _, chances = outcomes(*hard, "validation")
    assert chances.sum() == pytest.approx(truth.sum(), rel=0.02)


def test_another_threshold_changes_the_decisions_alone(hard):
    (*_, usual), (_, flags, chances) = outcomes(*hard, "test"), outcomes(*hard, "test", threshold=0.05)
    assert np.array_equal(usual, chances) and np.array_equal(flags, chances > 0.05)


@pytest.mark.parametrize("precision", [0.3, 0.7])
def test_a_wanted_precision_is_met_with_all_the_recall_that_it_allows(hard, precision):
    truth, flags, chances = outcomes(*hard, "validation", precision=precision)
    precisions, recalls, _ = sk.precision_recall_curve(truth, chances.astype(float))
    assert sk.precision_score(truth, flags) >= precision
    assert sk.recall_score(truth, flags) == recalls[precisions >= precision].max()


@pytest.mark.parametrize(
    "options", [{"threshold": 50}, {"precision": 0}, {"threshold": 0.5, "precision": 0.5}]
)
def test_a_senseless_rule_is_refused(hard, options):
    with pytest.raises(InputError, match="one of --threshold and --precision"):
        csa_dist.predict(hard[0], **options)


def test_the_report_leads_with_decisions(hard):
    csa_dist.report(hard[0])
    page = (hard[0] / "report.html").read_text()
    places = [page.index(words) for words in ("Precision against recall", "Confusions", "ttention")]
    assert places == sorted(places)
