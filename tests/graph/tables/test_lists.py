import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError
from tests.graph.tables.examples import typed


def spark(size=None, indices=None, values=()):
    return {"type": int(size is None), "size": size, "indices": indices, "values": values}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[0.0, 2.0], None, [2.0, 0.0]]),
        pa.array([[0, 2], None, [2, 0]], pa.list_(pa.float32(), 2)),
        pa.array([[0, 2], [], [2, 0]], pa.large_list(pa.int8())),
        [spark(values=[0.0, 2.0]), None, spark(values=[2.0, 0.0])],
        [spark(2, [1], [2.0]), None, spark(values=[2.0, 0.0])],
        ["[0.0, 2.0]", "", "[2,0]"],
        ["[0.  2.]", "[]", "[ 2.\n 0.]"],
        ["[np.float32(0.0), np.float32(2.0)]", "", "[np.float32(2.0), np.float32(0.0)]"],
        ["[Decimal('0'), Decimal('2')]", "NA", "['2', '0']"],
        ["tensor([0., 2.], device='cuda:0')", "", "tensor([[2.0e+00, 0.]], grad_fn=<AddBackward0>)"],
        ["array([0., 2.],\n dtype=float32)", "", "DenseVector([2.0, 0.0])"],
        ["(0, 2)", "", "c(2, 0)"],
        ["{0,2}", "{}", "{2,0}"],
        ["0.0 2.0", "", "2.0;0.0"],
    ],
)
def test_lists_of_numbers_are_embeddings(read, column):
    assert read(typed(column)).features.tolist() == [[-1, 1], [0, 0], [1, -1]]


@pytest.mark.parametrize("column", [[["p q", "r"], [], ["r"]], ["['p q', 'r']", "[]", '["r"]']])
def test_lists_of_words_are_tags(read, column):
    assert read(typed(column)).features.tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    "words", [["Lyon (69)", "Paris (75)"], ["(0, 5]", "(5, 10]"], ["Gold(1)", "Tier(1)"]]
)
def test_words_in_brackets_are_no_lists(read, words):
    graph = read(pa.table({"id": list("abc"), "x": [*words, words[0]], "y": [*words, words[1]]}))
    assert (graph.features.tolist(), graph.info.classes) == ([[1, 0], [0, 1], [1, 0]], words[::-1])


def test_wide_vectors_that_are_mostly_zero_stay_sparse(read):
    counts = 3.0 * (np.random.default_rng(0).random((40, 300)) < 0.02)
    graph = read(typed(counts.tolist()))
    assert graph.info.is_sparse and np.array_equal(graph.features, counts / 3)


def test_one_stray_word_does_not_turn_numbers_into_tags(read):
    with pytest.raises(InputError, match="'oops'"):
        read(typed(["[0.1, 0.2]", "[0.3, oops]", "[0.5, 0.6]"]))
