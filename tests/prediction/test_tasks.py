"""From users' tables, through the default recipe, to predictions that scikit-learn scores as the run did."""

import csv

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import csa_dist
from tests.prediction.shop import tables, trained

NODES, EDGES = tables()
KIND = np.unique(NODES["kind"], return_inverse=True)[1]
FEATURES = NODES.drop_columns("kind")


def labelled(values, nodes=FEATURES):
    return nodes.append_column("y", pa.array(values))


def held_out(run):
    """The test nodes' predictions, and their rows in the node table."""
    table = csa_dist.predict(run)
    rows = np.flatnonzero(np.asarray(table["split"]) == "test")
    return table.take(rows), rows


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc", "average_precision"])
def test_several_classes_under_each_metric(tmp_path, metric):
    labels = np.array([100, 3, 7])[KIND]
    run, result = trained(tmp_path, labelled(labels), EDGES, "y", {"eval.metric": metric, "train.epochs": 4})
    table, rows = held_out(run)
    truth, chances = labels[rows], np.stack([table[f"probability_{n}"] for n in (3, 7, 100)], 1)
    wanted = {
        "accuracy": sk.accuracy_score(truth, table["prediction"]),
        "macro_f1": sk.f1_score(truth, table["prediction"], average="macro"),
        "roc_auc": sk.roc_auc_score(truth, chances, multi_class="ovr"),
        "average_precision": sk.average_precision_score(truth, chances),
    }
    assert (result.metric, result.test) == (metric, pytest.approx(wanted[metric]))


@pytest.mark.parametrize(("no", "yes"), [("ok", "fraud"), ("False", "True"), (-1, 1)])
def test_two_classes_keep_their_names_and_a_separable_one_is_predicted(tmp_path, no, yes):
    is_yes = np.asarray(NODES["age"]) > 65
    nodes = labelled([yes if each else no for each in is_yes]).append_column(
        "old", pa.array(is_yes + np.linspace(0, 0.01, len(is_yes)))
    )
    run, result = trained(tmp_path, nodes, EDGES, "y", {"train.epochs": 60})
    table, rows = held_out(run)
    assert (result.metric, result.test) == ("roc_auc", 1.0)
    assert table["prediction"].to_pylist() == nodes["y"].take(rows).to_pylist()


def test_rare_positives_are_ranked_and_scored_as_scikit_learn_does(tmp_path):
    nodes, edges = tables(3000)
    risk = np.asarray(nodes["age"]) + np.random.default_rng(0).normal(0, 8, 3000)
    truth = (risk > np.quantile(risk, 0.98)).astype(int)
    for weights in ("none", "balanced"):
        overrides = {"train.class_weights": weights, "train.epochs": 15}
        run, result = trained(tmp_path / weights, labelled(truth, nodes), edges, "y", overrides)
        table, rows = held_out(run)
        assert result.metric == "roc_auc" and result.test > 0.9
        assert result.scores["test"] == pytest.approx(
            {
                "roc_auc": sk.roc_auc_score(truth[rows], table["probability_1"]),
                "average_precision": sk.average_precision_score(truth[rows], table["probability_1"]),
                "accuracy": sk.accuracy_score(truth[rows], table["prediction"]),
                "macro_f1": sk.f1_score(truth[rows], table["prediction"], average="macro"),
            }
        )
        assert 0.01 < np.mean(table["probability_1"]) < 0.04  # class weights do not inflate them


@pytest.mark.parametrize("weights", ["none", "balanced"])
def test_several_labels_for_each_node(tmp_path, weights):
    names = np.array(["=a", "b", "c"])
    truth = np.stack([KIND == 0, KIND != 1, np.asarray(NODES["age"]) > 50], 1) | (KIND == 1)[:, None] * [
        0,
        0,
        1,
    ]
    nodes = labelled(["|".join(names[row > 0]) for row in truth])
    run, result = trained(tmp_path, nodes, EDGES, "y", {"train.class_weights": weights}, label_separator="|")
    table, rows = held_out(run)
    chances = np.stack([table[f"probability_{name}"] for name in names], 1)
    decided = np.array([np.isin(names, own) for own in table["prediction"].to_pylist()])
    assert result.test > 0.9
    assert result.scores["test"] == pytest.approx(
        {
            "roc_auc": sk.roc_auc_score(truth[rows], chances),
            "average_precision": sk.average_precision_score(truth[rows], chances),
            "accuracy": 1 - sk.hamming_loss(truth[rows], decided),
            "macro_f1": sk.f1_score(truth[rows], decided, average="macro"),
        }
    )
    csa_dist.predict(run, out=tmp_path / "p.csv", explain=1)
    with (tmp_path / "p.csv").open(encoding="utf-8") as file:
        assert {"'=a|b|c", "c"} <= {row["prediction"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("columns", [["id", "age"], ["id"]])
def test_one_feature_or_none_trains(tmp_path, columns):
    ends = np.concatenate([EDGES["from"], EDGES["to"]])
    degrees = (np.asarray(NODES["id"])[:, None] == ends).sum(1)
    values = np.asarray(NODES["age"]) if "age" in columns else degrees
    _, result = trained(tmp_path, labelled(values > np.median(values), NODES.select(columns)), EDGES, "y")
    assert result.test > 0.9


def test_gaps_a_lone_class_and_a_class_absent_from_training(tmp_path):
    labels = ["lone", "late", None, "", *NODES["kind"][4:].to_pylist()]
    split = ["train", "TEST", None, None, *(["train", "train", "Val", "test"] * 74)]
    ages = pa.array(np.asarray(NODES["age"]), mask=np.arange(300) % 7 == 0)
    nodes = labelled(labels).set_column(1, "age", ages).append_column("split", pa.array(split))
    run, result = trained(tmp_path, nodes, EDGES, "y", {"train.class_weights": "balanced"})
    table = csa_dist.predict(run, part="unlabelled")
    assert result.test > 0.85
    assert table["id"].to_pylist() == NODES["id"][2:4].to_pylist() and table["split"].null_count == 2
    assert np.isfinite(table["probability_late"]).all()


def test_the_default_recipe_learns_where_neighbours_differ(tmp_path):
    graph = csa_dist.graph.synthetic_graph(1000, homophily=0.05, signal=3)
    assert csa_dist.train("default", ["train.epochs=30"], data=graph, out=tmp_path).test > 0.85
