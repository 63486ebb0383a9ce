"""From a business's tables, through the default recipe, to predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import csa_dist
from csa_dist.errors import InputError
from tests.graph.tables.test_times import prepared
from tests.prediction.shop import tables, trained

ACCOUNTS, QUICK = 1000, {"train.epochs": 40}


def log_with(signal):
    """Every account has as many partners, so only the named column shows the label."""
    random, rows = np.random.default_rng(0), 4 * ACCOUNTS
    is_fraud = random.random(ACCOUNTS) < 0.3
    own = np.tile(np.arange(ACCOUNTS), 4)
    other, marked = ACCOUNTS + random.permutation(own), is_fraud[own]
    turned = random.random(rows) < (np.where(marked, 0.95, 0.05) if signal == "direction" else 0.5)
    log = pd.DataFrame({"src": np.where(turned, other, own), "dst": np.where(turned, own, other)})
    log["amount"] = random.lognormal(3 + 2 * marked * (signal == "amount"), 1).round(2)
    by_wire = random.random(rows) < (np.where(marked, 0.9, 0.1) if signal == "category" else 0.3)
    log["how"] = np.where(by_wire, "wire", random.choice(["card", "cash"], rows))
    log = log.loc[log.index.repeat(1 + random.poisson(0.5 + 3 * marked * (signal == "count")))]
    nodes = pd.DataFrame({"id": range(2 * ACCOUNTS), "age": random.normal(size=2 * ACCOUNTS)})
    return nodes.assign(y=[*np.where(is_fraud, "fraud", "ok"), *[None] * ACCOUNTS]), log


def run_on(graph, out, recipe="default", keys=QUICK):
    return csa_dist.train(recipe, {"data.source": graph, **keys}, out=out)


@pytest.mark.parametrize("signal", ["amount", "count", "category", "direction", "none"])
def test_a_label_that_shows_in_one_part_of_a_log(tmp_path, signal):
    nodes, log = log_with(signal)
    graph = csa_dist.prepare(nodes=nodes, edges=log, label="y", out=tmp_path / "graph", quiet=True)
    score = run_on(graph, tmp_path / "run").test
    assert score > 0.95 if signal != "none" else score < 0.65


def test_a_model_that_reads_no_edge_columns_refuses_a_named_one_and_names_the_others(tmp_path, capsys):
    nodes, log = log_with("amount")
    plain, named = (
        csa_dist.prepare(nodes=nodes, edges=log, label="y", out=tmp_path / name, quiet=True, **options)
        for name, options in (("plain", {}), ("named", {"edge_weight": "amount"}))
    )
    with pytest.raises(InputError, match="'amount'"):
        run_on(named, tmp_path / "refused", "demo")
    run_on(plain, tmp_path / "run", "demo", {"train.epochs": 1})
    assert "leaves the edge column(s) 'amount'" in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize("keys", [{}, {"sampling.fanout": 3, "train.batch_size": 16, "csa.scheme": "III"}])
def test_nothing_after_a_cut_changes_what_is_trained_or_validated_before_it(tmp_path, keys):
    curves = []
    for name, seeds in {"first": (1, 2, 3), "last changed": (1, 2, 8), "both changed": (1, 7, 8)}.items():
        prepared(tmp_path / name / "graph", seeds)
        keys = keys | {"train.epochs": 6, "eval.every": 1, "eval.metric": "accuracy"}
        result = run_on(tmp_path / name / "graph", tmp_path / name / "run", keys=keys)
        lines = list(map(json.loads, (tmp_path / name / "run/metrics.jsonl").read_text().splitlines()))
        curves.append(
            ([line["loss"] for line in lines], [line["valid_loss"] for line in lines], result.valid)
        )
    assert curves[0] == curves[1]
    assert curves[0][0] == curves[2][0] and curves[0][1] != curves[2][1]


def test_explanations_name_the_relation_and_the_neighbours_type(tmp_path):
    graph = prepared(tmp_path / "graph", (1, 2, 3))
    run_on(tmp_path / "graph", tmp_path / "run", keys={"train.epochs": 2})
    table = csa_dist.predict(tmp_path / "run", explain=50, attention=tmp_path / "edges.parquet").to_pandas()
    assert len(table) == len(graph.target_nodes())
    edges = pd.read_parquet(tmp_path / "edges.parquet")
    assert ((edges["source_type"] == "shop") == (edges["type"] == "visits")).all()
    first = table[["neighbour_1", "id", "relation_1", "neighbour_type_1"]].dropna()
    listed = edges[["source", "target", "type", "source_type"]]
    assert set(map(tuple, first.to_numpy())) <= set(map(tuple, listed.to_numpy()))
    assert len(first) and set(edges["source_type"]) == {"user", "shop"}


def test_amounts_come_back_in_the_users_units(tmp_path):
    nodes, edges = tables()
    price = 1e6 + 500 * np.asarray(nodes["age"]) + np.random.default_rng(0).normal(0, 500, len(nodes))
    run, result = trained(tmp_path, nodes.append_column("price", [price]), edges, "price")
    table = csa_dist.predict(run).to_pandas().assign(price=price).query("split == 'test'")
    assert result.metric == "r2" and result.test > 0.9
    assert result.scores["test"]["mae"] == pytest.approx(
        sk.mean_absolute_error(table["price"], table["prediction"]), abs=1
    )
    csa_dist.report(run)
    assert "Residuals" in (run / "report.html").read_text()
