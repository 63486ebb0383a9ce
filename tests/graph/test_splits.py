import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from csa_dist.graph import Part
from csa_dist.graph.splits import stratified_split


@given(st.lists(st.integers(-1, 4), max_size=200), st.integers(0, 99))
def test_every_class_is_divided_in_proportion(labels, seed):
    labels = np.array(labels, int)
    split = stratified_split(labels, seed)
    assert np.array_equal(split, stratified_split(labels, seed))
    assert np.array_equal(split == Part.UNUSED, labels == -1)
    for label in set(labels) - {-1}:
        size, counts = np.sum(labels == label), np.bincount(split[labels == label], minlength=4)[1:]
        assert counts[: min(size, 3)].all()
        assert np.abs(counts - size * np.array([0.6, 0.2, 0.2])).max() <= 1


def test_a_rare_label_among_several_reaches_every_part():
    labels = np.ones((300, 2), np.int8)
    labels[3:, 1] = 0
    assert sorted(stratified_split(labels)[:3]) == [Part.TRAIN, Part.VALID, Part.TEST]
