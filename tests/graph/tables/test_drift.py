import numpy as np
import pandas as pd
import pytest

import csa_dist
from csa_dist import InputError
from csa_dist.graph import read_info


def accounts(count, seed, first=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(first, first + count),
            "days": random.integers(0, 1000, count),
            "spent": random.lognormal(4, 2, count),
            "degrees": random.normal(15, 8, count),
            "income": np.where(random.random(count) < 0.05, np.nan, random.normal(5e4, 1e4, count)),
            "last_order": np.where(random.random(count) < 0.4, np.nan, random.random(count)),
            "vip": random.random(count) < 0.5,
            "country": random.choice(["DE", "FR", "NO", "US"], count),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 60, count), "D"),
            "epoch": 1.7e9 + random.integers(0, 10**6, count),
            "vector": list(random.normal(size=(count, 8))),
            "y": random.integers(2, size=count),
        }
    )


TRAINING = accounts(5000, 0)


def prepare(nodes, out, **options):
    edges = pd.DataFrame({"source": nodes["id"], "target": np.roll(nodes["id"], 1)})
    return csa_dist.prepare(nodes=nodes, edges=edges, out=out, quiet=True, overwrite=True, **options)


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """What `--like` says has changed in some nodes."""
    folder = tmp_path_factory.mktemp("drift")
    like = prepare(TRAINING, folder / "trained", label="y")

    def changes(nodes, **options):
        notes = read_info(prepare(nodes, folder / "newer", like=like, **options)).notes
        return [note for note in notes if "has changed" in note]

    return changes


GROSS = [
    ("days", lambda x: x * 86400),
    ("days", lambda x: x / 365),
    ("days", lambda x: x * 0),
    ("days", lambda x: -x),
    ("spent", lambda x: x * 100),
    ("spent", lambda x: x / 1000),
    ("degrees", lambda x: x + 273.15),
    ("income", lambda x: x * np.nan),
    ("last_order", lambda x: x * np.nan),
    ("vip", lambda x: x & False),
    ("country", lambda x: x.map({"DE": "Germany", "FR": "France", "NO": "Norway", "US": "US"})),
    ("country", lambda x: ""),
    ("country", lambda x: "US"),
    ("joined", lambda x: pd.Timestamp("1970-01-01")),
    ("epoch", lambda x: x * 1000),
    ("vector", lambda x: x / 20),
    ("vector", lambda x: np.nan),
]


@pytest.mark.parametrize(("name", "change"), GROSS)
@pytest.mark.parametrize(
    "nodes", [TRAINING, TRAINING[:100], accounts(5000, 1, 10**6)], ids=["all", "few", "new"]
)
def test_a_gross_change_is_refused_by_name_until_it_is_accepted(changes, nodes, name, change):
    nodes = nodes.assign(**{name: change(nodes[name])})
    with pytest.raises(InputError, match=f"^Column '{name}' has changed.*\n.*--accept-change"):
        changes(nodes)
    assert [note.split("'")[1] for note in changes(nodes, accept_change=name)] == [name]


def test_a_few_new_nodes_show_another_unit_and_a_lost_column(changes):
    nodes = accounts(10, 1, 10**6)
    with pytest.raises(
        InputError, match=r"'days' .* far outside.*\n.*'income' .* 100% of its cells are empty"
    ):
        changes(nodes.assign(days=nodes["days"] * 86400, income=np.nan))


def test_milder_changes_are_printed(changes):
    nodes = accounts(5000, 1)
    nodes = nodes.assign(degrees=nodes["degrees"] + 8, income=nodes["income"].mask(nodes["id"] % 4 == 0))
    nodes["country"] = nodes["country"].replace("NO", "SE")
    assert [note.split("'")[1] for note in changes(nodes)] == ["country", "degrees", "income"]


@pytest.mark.parametrize("count", [1, 2, 5, 20, 100, 20_000])
def test_more_of_the_same_raises_no_alarm(changes, count):
    for seed in range(1, 6):
        nodes = accounts(count, seed, first=4990)
        later = nodes.assign(joined=nodes["joined"] + pd.Timedelta(days=900))
        assert len(changes(later)) <= (count < 20)


def test_time_may_pass(changes):
    notes = changes(TRAINING.assign(days=TRAINING["days"] + 365, epoch=TRAINING["epoch"] + 365 * 86400))
    assert [note.split("'")[1] for note in notes] == ["days", "epoch"]


def test_a_table_of_the_newest_accounts_is_not_refused(changes):
    nodes = accounts(40, 1, 10**6)
    notes = changes(nodes.assign(days=nodes["days"] % 3, last_order=np.nan, vip=False, country="US"))
    assert [note.split("'")[1] for note in notes] == ["country", "days", "last_order", "vip"]


@pytest.mark.parametrize("query", ["income != income", "spent > 3000", "days < 30", "country == 'NO'"])
def test_no_subset_of_the_training_rows_has_changed(changes, query):
    assert changes(TRAINING.query(query)) == []


def shop(out, change=None, **options):
    """Prepare a log with one of its columns, or the label, changed. Returns what `prepare` says."""
    random = np.random.default_rng(0)
    users = pd.DataFrame({"id": range(100), "spent": random.lognormal(4, 1, 100)})
    visits = pd.DataFrame({"user": random.integers(100, size=400), "shop": random.integers(8, size=400)})
    visits["epoch"] = 1.7e9 + random.integers(10**6, size=400)
    visits["day"] = random.integers(30, size=400)
    visits["paid"] = pd.to_datetime(visits["epoch"], unit="s")
    for table in (users, visits):
        if change and change[0] in table:
            table[change[0]] = change[1](table[change[0]])
    description = {
        "nodes": {"user": {"table": users, "label": "spent"}, "shop": {}},
        "edges": {"visits": {"table": visits, "from": "user", "to": "shop"}},
    }
    return " ".join(read_info(csa_dist.prepare(description, out=out, quiet=True, **options)).notes)


@pytest.mark.parametrize(
    "change",
    [
        ("epoch", lambda x: x * 1000),
        ("paid", lambda x: x.where(x.isna())),
        ("paid", lambda x: x - pd.Timedelta(days=19_000)),
        ("shop", lambda x: x + 100),
        ("spent", lambda x: x * 100),
    ],
)
def test_changed_times_ids_and_amounts_are_refused(tmp_path, change):
    shop(like := tmp_path / "trained", edge_time="epoch")
    with pytest.raises(InputError, match=f"'{change[0]}' has changed"):
        shop(tmp_path / "newer", change, like=like)
    assert "has changed" in shop(tmp_path / "newer", change, like=like, accept_change=change[0])


@pytest.mark.parametrize(
    "change",
    [
        ("day", lambda x: x + 400),
        ("paid", lambda x: x + pd.Timedelta(days=1000)),
        ("spent", lambda x: x.where(x > 100)),
    ],
)
def test_times_may_move_on_and_amounts_be_left_out(tmp_path, change):
    shop(like := tmp_path / "trained", edge_time="day")
    assert "has changed" not in shop(tmp_path / "newer", change, like=like)
