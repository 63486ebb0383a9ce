import numpy as np
import pytest

from csa_dist import InputError
from csa_dist.graph import Part

NODES = "id,x,y / a,1,p / b,2,q / c,3,p / d,4,q"


@pytest.mark.parametrize("name", ["split", "Split", "fold"])
def test_a_column_of_words_is_the_split_and_no_feature(read_columns, name):
    graph = read_columns({"x": range(5), name: ["train", "Val", "validation", "TEST", ""]})
    assert (graph.splits.tolist(), graph.info.num_features) == ([[1, 2, 2, 3, 0]], 1)


def test_one_of_several_columns_can_be_chosen(read_columns):
    columns = {"x": range(3), "s1": ["train", "val", "test"], "s2": ["test", "train", "val"]}
    assert read_columns(columns).splits.tolist() == [[1, 2, 3], [3, 1, 2]]
    chosen = read_columns(columns, split=["s2"])
    assert (chosen.splits.tolist(), chosen.info.num_features) == ([[3, 1, 2]], 1)


def test_mask_columns(read_columns):
    graph = read_columns(
        {"x": range(3), "train_mask": "100", "val_mask": [False, True, False], "is_test": "001"}
    )
    assert (graph.splits.tolist(), graph.info.num_features) == ([[1, 2, 3]], 1)


def test_validation_nodes_are_held_out_of_training_when_there_are_none(read_columns):
    split = read_columns({"split": ["train"] * 20 + ["test"] * 4}).splits[0]
    assert np.bincount(split).tolist() == [0, 16, 4, 4]
    assert (split[20:] == Part.TEST).all()


def test_the_drawn_split_follows_the_seed(read_columns):
    first, again, other = (read_columns({"x": range(50)}, seed=seed).splits for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_tables_of_splits_are_joined_by_id(read):
    words = "id,one,two / d,train,val / a,val,train / b,test,"
    masks = ["id,1,2 / d,1,0 / a,0,1", "id,1,2 / a,1,0 / d,0,1", "id,1,2 / b,1,0"]
    for splits in ([words], masks):
        assert read(NODES, splits=splits).splits.tolist() == [[2, 3, 0, 1], [1, 0, 0, 2]]


@pytest.mark.parametrize(
    "splits",
    [
        ["d,train / a,val / b,test"],
        ["Parts /  / note;split;ID / x;Train.;d / x;val;a / x;test;b"],
        ["id,train_mask,val_mask,test_mask / d,1,0,0 / a,0,1,0 / b,0,0,1"],
        ["d", "id / a", "b"],
    ],
)
def test_forms_of_one_split(read, splits):
    assert read(NODES, splits=splits).splits.tolist() == [[2, 3, 0, 1]]


def test_a_typing_mistake_does_not_make_a_split_a_feature(read_columns):
    with pytest.raises(InputError, match="'fold' holds 'tset'"):
        read_columns({"fold": ["tset"] + ["train", "val", "test"] * 10})


def test_the_seed_is_used_or_refused(read_columns):
    columns = {"split": ["train"] * 40 + ["test"] * 4}
    assert not np.array_equal(read_columns(columns).splits, read_columns(columns, seed=1).splits)
    with pytest.raises(InputError, match="--seed draws a split"):
        read_columns({"split": ["train", "train", "val", "test"]}, seed=0)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ("id,split,y / a,train,p / b,tset,q", {}, "holds 'tset'"),
        ("id,split,y / a,val,p / b,test,q", {}, "training split is empty"),
        ("id,train_mask,test_mask,y / a,1,1,p / b,1,0,q", {}, "overlap"),
        (NODES, {"splits": ["id,s / z,train"]}, "not in the node table: 'z'"),
        (NODES, {"splits": ["id,s / a,1"] * 2}, "once, or three times"),
    ],
)
def test_refuses(read, nodes, options, message):
    with pytest.raises(InputError, match=message):
        read(nodes, **options)
