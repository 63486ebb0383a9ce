import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from csa_dist import InputError
from csa_dist.graph import Part
from csa_dist.graph.tables import delimited, edge_columns
from tests.graph.tables.examples import notes

RANDOM = np.random.default_rng(0)
NODES = pd.DataFrame({"id": np.arange(300), "y": RANDOM.integers(2, size=300)})
PAYER, PAYEE = RANDOM.integers(300, size=(2, 6000))
IS_BAD = NODES["y"].to_numpy()[PAYER] == 1
PAIRS = pd.DataFrame({"src": PAYER, "dst": PAYEE})
LOG = PAIRS.assign(
    amount=RANDOM.lognormal(5, 1, 6000).round(2),
    shop=RANDOM.choice(["fuel", "food", "books", None], 6000),
    sent=pd.Timestamp("2024-01-13") + pd.to_timedelta(np.arange(6000) // 20, "D"),
)
ONCE = pd.DataFrame(np.sort(PAIRS, 1), columns=PAIRS.columns)


@pytest.mark.parametrize(
    "edges",
    [
        LOG.assign(amount=LOG["amount"] * np.where(IS_BAD, 5, 1)),
        pd.concat([ONCE, *[ONCE[IS_BAD]] * 3]),
        LOG.assign(shop=np.where(IS_BAD & (RANDOM.random(6000) < 0.4), 59, RANDOM.integers(59, size=6000)))
        .astype({"shop": str})
        .replace({"shop": {"^": "s"}}, regex=True),
        pd.DataFrame(np.where(IS_BAD[:, None], PAIRS, PAIRS[["dst", "src"]]), columns=["payer", "payee"]),
    ],
    ids=["amount", "count", "category", "direction"],
)
def test_a_label_that_shows_only_in_the_edges_shows_in_the_nodes_totals(read, edges):
    graph = read(NODES, edges)
    train, test = (graph.nodes_in(part, 0) for part in (Part.TRAIN, Part.TEST))
    model = LogisticRegression(max_iter=1000).fit(graph.features[train], graph.labels[train])
    assert model.score(graph.features[test], graph.labels[test]) > 0.95
    assert graph.info.num_edge_features <= 21


def test_a_log_is_the_same_however_it_is_saved_or_cut(read, monkeypatch):
    graph = read(NODES, LOG)
    assert graph.info.edge_columns == ["amount", "sent", "shop", "count", "direction"]
    monkeypatch.setattr(delimited, "BLOCK", 20_000)
    monkeypatch.setattr(edge_columns, "SAMPLE", 700)
    german = LOG.assign(shop=LOG["shop"].str.upper()).to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")
    numbered = LOG.assign(
        payment_id=RANDOM.permutation(6000), n=range(6000), ref=[f"x{n}" for n in range(6000)]
    )
    for edges in (german.encode(), [LOG[:10], LOG[10:].iloc[:, ::-1]], numbered):
        assert read(NODES, edges).info.fingerprint == graph.info.fingerprint


def test_a_mistake_far_down_is_named_by_its_row(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 20_000)
    monkeypatch.setattr(edge_columns, "SAMPLE", 700)
    text = LOG.to_csv(index=False, date_format="%d/%m/%Y")
    with pytest.raises(InputError, match=r"counting rows from .*'12x' in data row"):
        read(NODES, (text + "1,2,12x,food,01/12/2024").encode())
    later = LOG.to_csv(index=False, header=False, date_format="%m/%d/%Y")
    with pytest.raises(InputError, match="'sent'"):
        read(NODES, (text + later).encode())


def test_drop_leaves_out_a_column_or_what_the_rows_show(read):
    assert read(NODES, LOG, drop=["Amount", "count", "direction"]).info.edge_columns == ["sent", "shop"]
    assert read(NODES, LOG, drop=["amount", "shop", "sent", "count", "direction"]).edge_features is None
    assert read(NODES, LOG, edge_weight="amount", edge_type="shop").info.named_edge_columns == [
        "shop",
        "amount",
    ]
    with pytest.raises(InputError, match=r"no column 'amout'.*Did you mean 'amount'"):
        read(NODES, LOG, drop="amout")


def test_lists_and_text(read):
    words = RANDOM.choice([f"word{n}" for n in range(40)], (6000, 4))
    edges = PAIRS.assign(
        memo=[" ".join(row) for row in words],
        tags=words[:, :2].tolist(),
        at=RANDOM.random((6000, 3)).tolist(),
    )
    graph = read(NODES, edges)
    assert graph.info.derivation.widths == {"at": 3, "memo": 1, "tags": 1}
    assert (
        set(graph.info.derivation.words["memo"])
        == set(graph.info.derivation.words["tags"])
        == set(words.ravel())
    )
    assert read(NODES, edges, like=read.last).info.fingerprint == graph.info.fingerprint


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_networkxs_dictionaries_are_columns(read, separator):
    rows = zip(PAYER, PAYEE, LOG["amount"].to_numpy(), LOG["shop"].fillna("50% off, it's"), strict=True)
    lines = [
        separator.join(map(str, (u, v, {"amount": amount, "shop": shop}))) for u, v, amount, shop in rows
    ]
    wanted = read(NODES, LOG.drop(columns="sent").fillna("50% off, it's"))
    assert read(NODES, "\n".join(lines).encode()).info.fingerprint == wanted.info.fingerprint


def test_a_newer_log_is_compared_with_trainings(read):
    read(NODES, LOG.assign(currency="EUR"))
    trained, cents = read.last, LOG.assign(amount=LOG["amount"] * 100)
    newer = read(NODES, LOG[-3000:].assign(fee=1), like=trained)
    assert "has changed" not in notes(newer) and "training did not use: 'fee'" in notes(newer)
    for edges, message in (
        (cents, "'amount' has changed"),
        (LOG.assign(shop="other"), "'shop' has changed"),
        (LOG.drop(columns="shop"), "no column 'shop'"),
        (LOG.assign(sent=1), "another kind"),
    ):
        with pytest.raises(InputError, match=message):
            read(NODES, edges, like=trained)
    assert "'amount' has changed" in notes(read(NODES, cents, like=trained, accept_change="amount"))
    with pytest.raises(InputError, match="not for --drop"):
        read(NODES, LOG, like=trained, drop="amount")
