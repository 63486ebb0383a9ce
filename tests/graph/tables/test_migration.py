"""Release 0.1.0 made the sample: two tables, their graph, a run on it, and a graph prepared like the run.

Its edges have the columns payee,payer and were read with --src payer --dst payee --directed.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import GraphInfo, describe, open_graph, read_info


@pytest.fixture
def accounts(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("version_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return pd.read_csv("accounts.csv")


def prepare(nodes="accounts.csv", like="run", **options):
    options |= {"out": "newer", "overwrite": True, "quiet": True}
    return open_graph(csa_dist.prepare(nodes=nodes, edges="payments.csv", like=like, **options))


@pytest.mark.parametrize("like", ["graph", "run"])
def test_the_same_tables_give_the_same_graph_and_predictions(accounts, like):
    assert prepare(like=like).info.fingerprint == read_info("graph").fingerprint
    assert csa_dist.predict("run", graph="newer") == csa_dist.predict("run", graph="graph")
    assert "'plan': category" in describe(read_info("graph"))


def test_the_order_of_day_and_month_is_asked_for_when_it_matters(accounts):
    early = accounts[accounts["joined"].str[:2].astype(int) <= 12]
    with pytest.raises(InputError, match=r"'joined'.*--date-order"):
        prepare(early, drop_unknown_edges=True)
    newer = prepare(early, drop_unknown_edges=True, date_order="dmy")
    assert np.array_equal(newer.features, open_graph("graph").features[early.index])


def test_a_graph_whose_edges_that_release_reversed_is_not_trusted(accounts):
    with pytest.raises(InputError, match="the other way"):
        csa_dist.predict("run", graph="reversed")
    with pytest.raises(InputError, match="Give --src and --dst"):
        prepare(like="reversed")
    newer = prepare(like="reversed", src="payer", dst="payee")
    assert np.array_equal(newer.neighbours, open_graph("graph").neighbours) and not newer.splits.any()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("days", lambda x: x * 86400),
        ("days", lambda x: x / 365),
        ("days", lambda x: np.nan),
        ("spent", lambda x: x * 1000),
        ("score", lambda x: np.nan),
        ("plan", lambda x: x + " plan"),
        ("joined", lambda x: 45000),
        ("vector", lambda x: ""),
    ],
)
def test_columns_are_compared_with_what_the_scaling_tells(accounts, name, change):
    shutil.rmtree("graph")
    assert not [note for note in prepare().info.notes if "has changed" in note]
    with pytest.raises(InputError, match=f"^Column '{name}' has changed"):
        prepare(accounts.assign(**{name: change(accounts[name])}))


def test_the_names_of_edge_types_are_found_where_that_release_kept_them(accounts):
    stored = read_info("graph").model_dump()
    stored["encoding"]["edge_types"] = ["calls", "pays"]
    assert GraphInfo.model_validate(stored).edge_types == ["calls", "pays"]
