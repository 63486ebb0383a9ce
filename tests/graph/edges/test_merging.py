from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csa_dist import InputError
from csa_dist.graph import adjacency, build_graph
from csa_dist.graph.edges.listing import EdgeColumn, Listing
from tests.graph.examples import edges_of

NODES = 30
LABELS = np.arange(NODES) % 2


def log(seed, rows=400):
    random = np.random.default_rng(seed)
    amounts = np.where(random.random(rows) < 0.1, np.nan, random.integers(1, 50, rows)).astype(np.float32)
    return (
        random.integers(NODES, size=(2, rows)),
        amounts,
        random.random(rows) * 1e6,
        random.integers(3, size=rows),
    )


def built(ends, amounts, times, kinds, **options):
    columns = [
        EdgeColumn("amount", "number", amounts[:, None]),
        EdgeColumn("time", "time", times[:, None]),
        EdgeColumn("kind", "category", kinds[:, None], ["a", "b", "c"]),
    ]
    return build_graph(Listing(ends, columns), np.arange(NODES), LABELS, **options)


@given(st.integers(0, 10**6), st.booleans())
def test_matches_sums_over_a_dictionary_of_rows(seed, directed):
    ends, amounts, times, kinds = columns = log(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adjacency, "PIECE", 300)
        patch.setattr(adjacency, "CHUNK", 70)
        graph = built(*columns, directed=directed)
    how, by_pair = graph.info.derivation, defaultdict(list)
    for row, (source, target) in enumerate(ends.T.tolist()):
        by_pair[source, target] += [row] * (source != target)
    latest, words = times[ends[0] != ends[1]].max(), how.words["kind"]

    def age(rows):
        return np.log1p((latest - times[rows]) / how.time_units["time"])

    def share(rows, word):
        return np.mean(kinds[rows] == "abc".index(word)) if rows else 0

    found = edges_of(graph)
    listed = {pair for pair, rows in by_pair.items() if rows}
    assert {key[:2] for key in found} == listed | {pair[::-1] for pair in listed if not directed}
    for (source, target, _), features in list(found.items())[::7]:
        sides = {"in": by_pair[source, target]} | ({} if directed else {"out": by_pair[target, source]})
        rows = [row for each in sides.values() for row in each]
        wanted = {"time: latest": age(rows).min(), "amount: empty": np.isnan(amounts[rows]).any()}
        for place, (side, own) in enumerate(sides.items()):
            wanted[f"count: {side}"] = np.log1p(len(own))
            wanted[f"amount: sum 0 {side}"] = np.nansum(amounts[own]) or np.nan
            wanted |= {f"kind: code {n * len(sides) + place}": share(own, w) for n, w in enumerate(words)}
        scaled = [
            scale.scaled(np.array([wanted.pop(name)], float))[0] for name, scale in how.edge_scales.items()
        ]
        assert features == pytest.approx(scaled, abs=0.01) and not wanted

    node, wanted = seed % NODES, {}
    for side, own, other in (("in", *ends[::-1]), ("out", *ends)):
        rows = np.flatnonzero((own == node) & (other != node)).tolist()
        totals = {"neighbours": np.log1p(len(set(other[rows]))), "rows": np.log1p(len(rows))}
        totals |= {
            f"amount: {n} 0": f(amounts[rows])
            for n, f in {"sum": np.nansum, "mean": np.nanmean, "spread": np.nanstd}.items()
        }
        totals |= {
            "amount: empty": np.log1p(np.isnan(amounts[rows]).sum()),
            "time: spread 0": age(rows).std(),
        }
        totals |= {"time: latest": age(rows).min(), "time: earliest": age(rows).max()}
        totals |= {f"kind: share of {word}": share(rows, word) for word in words}
        wanted |= {f"{name}, {side}": value for name, value in totals.items()}
    scaled = [
        scale.scaled(np.array([wanted.pop(name)], float))[0]
        for name, scale in how.node_scales["node"].items()
    ]
    assert graph.features[node, 1:] == pytest.approx(scaled, abs=1e-3) and not wanted


def test_the_order_of_the_rows_changes_nothing():
    order = np.random.default_rng(0).permutation(400)
    graph, shuffled = built(*log(1)), built(*(column[..., order] for column in log(1)))
    assert np.allclose(graph.edge_features, shuffled.edge_features, atol=1e-3)
    assert np.allclose(graph.features, shuffled.features, atol=1e-5)
    assert graph.info.edge_columns == ["amount", "time", "kind", "count", "direction"]


def test_a_newer_graph_is_scaled_as_the_training_graph_and_needs_its_columns():
    ends, amounts, *rest = log(1)
    graph = built(ends, amounts, *rest)
    assert built(ends, amounts, *rest, like=graph.info).info.fingerprint == graph.info.fingerprint
    place = list(graph.info.derivation.edge_scales).index("amount: sum 0 in")
    assert built(ends, 2 * amounts, *rest, like=graph.info).edge_features[:, place].mean() > 0.5
    with pytest.raises(InputError, match="need 'amount'"):
        build_graph(ends, np.arange(NODES), LABELS, like=graph.info)


def test_many_categories_stay_narrow_and_distinct():
    ends = np.stack([np.zeros(60, int), np.arange(1, 61)])
    graph = build_graph(ends, None, np.arange(61) % 2, edge_types=np.arange(60), directed=True)
    assert graph.edge_features.shape == (60, 16) and len(np.unique(graph.edge_features, axis=0)) == 60
    assert graph.info.named_edge_columns == ["edge_type"]


def test_bare_edges_get_nothing():
    graph = build_graph(log(1)[0], np.arange(NODES), LABELS)
    assert (graph.edge_features, graph.info.num_features, graph.info.edge_columns) == (None, 1, [])
