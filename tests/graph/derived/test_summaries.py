import numpy as np

from csa_dist.graph import Part
from csa_dist.graph.derived import summaries
from csa_dist.graph.derived.kept_tables import MOST_KEPT
from csa_dist.graph.derived.summaries import Summariser, summaries_of
from tests.examples import awkward_graph


def fitted(seed):
    graph = awkward_graph(seed=seed, directed=True)
    summariser = Summariser.fit(graph, graph.nodes_in(Part.TRAIN, 0))
    return summariser, summaries_of(graph, summariser), summaries_of(awkward_graph(seed=99), summariser)


def test_large_tables_are_mapped_from_a_cache_that_stays_small(monkeypatch, tmp_path):
    private = [fitted(seed) for seed in range(4)]
    monkeypatch.setenv("CSA_DIST_CACHE", str(tmp_path))
    monkeypatch.setattr(summaries, "MOST_PRIVATE_CELLS", 0)
    for seed in (0, 0, 1, 2, 3, 3, 0):
        summariser, *tables = fitted(seed)
        assert summariser == private[seed][0]
        for table, wanted in zip(tables, private[seed][1:], strict=True):
            assert isinstance(table, np.memmap) and np.array_equal(table, wanted)
    assert len(list((tmp_path / "summaries").iterdir())) == MOST_KEPT


def test_a_damaged_table_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("CSA_DIST_CACHE", str(tmp_path))
    monkeypatch.setattr(summaries, "MOST_PRIVATE_CELLS", 0)
    wanted = np.array(fitted(0)[1])
    for file in tmp_path.glob("summaries/*/table.npy"):
        file.write_bytes(file.read_bytes()[:300])
    assert np.array_equal(fitted(0)[1], wanted)
