from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from csa_dist import InputError
from csa_dist.graph import SparseTable, build_graph, open_graph, save_graph
from csa_dist.graph.build import with_float16

EDGES, LABELS = np.array([[0, 1], [1, 2]]), np.arange(60) % 3
WORDS = sparse.random_array((60, 300), density=0.02, rng=0, dtype=np.float32)


@pytest.mark.parametrize("half", [False, True])
def test_wide_features_that_are_mostly_zero_are_stored_without_the_zeros(tmp_path, half):
    graph = build_graph(EDGES, WORDS.toarray(), LABELS)
    assert graph.info.fingerprint == build_graph(EDGES, WORDS, LABELS).info.fingerprint
    opened = open_graph(save_graph(with_float16(graph) if half else graph, tmp_path))
    assert isinstance(opened.table, SparseTable) and len(opened.table.values) == WORDS.nnz
    wanted = WORDS.toarray().astype(np.float16 if half else np.float32)
    assert opened.table.dtype == wanted.dtype and opened.features.dtype == np.float32
    assert np.array_equal(opened.features, wanted)


@pytest.mark.parametrize("features", [WORDS.toarray()[:, :100], WORDS.toarray() + 1])
def test_others_stay_dense(features):
    graph = build_graph(EDGES, features, LABELS)
    assert graph.features is graph.table


def test_sparse_input_is_never_made_dense():
    wide = sparse.eye_array(200_000, format="coo")
    assert build_graph(EDGES, wide, np.arange(200_000) % 2).table.nbytes < 4 << 20


def test_refusals_hold_for_sparse_features(tmp_path):
    with pytest.raises(InputError, match="first in row 3"):
        build_graph(EDGES, sparse.coo_array(([np.nan], ([2], [0])), (60, 2)), LABELS)
    with pytest.raises(InputError, match="'300', '301', '302', counted from 0, copy the label"):
        build_graph(EDGES, sparse.hstack([WORDS, np.eye(3)[LABELS]]), LABELS)
    with pytest.raises(InputError, match="too large for --float16"):
        with_float16(build_graph(EDGES, WORDS * 1e6, LABELS))
    graph = build_graph(EDGES, WORDS, LABELS)
    save_graph(replace(graph, table=replace(graph.table, columns=graph.table.columns + 200)), tmp_path)
    with pytest.raises(InputError, match="disagree"):
        open_graph(tmp_path)
