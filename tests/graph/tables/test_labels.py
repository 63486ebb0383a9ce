import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError


@pytest.mark.parametrize(
    ("written", "options", "classes", "labels"),
    [
        (["ok", "fraud", "ok", ""], {}, ["ok", "fraud"], [0, 1, 0, -1]),
        (["ok", "fraud", "ok"], {"positive": "OK"}, ["fraud", "ok"], [1, 0, 1]),
        (["True", "False", "True", "TRUE", "NA"], {}, ["False", "True"], [1, 0, 1, 1, -1]),
        (["100", "3", "7"], {}, ["3", "7", "100"], [2, 0, 1]),
        (["1.0", "0.0", "nan", "1"], {}, ["0", "1"], [1, 0, -1, 1]),
        (["-1", "1", "1"], {}, ["-1", "1"], [0, 1, 1]),
        (["-1.0", "0", "1"], {"unlabelled": ["-1"]}, ["0", "1"], [-1, 0, 1]),
        (["-1", "0", "1"], {"unlabelled": [""]}, ["-1", "0", "1"], [0, 1, 2]),
        (["=1+1", "<b>x</b>", "007"], {}, ["007", "<b>x</b>", "=1+1"], [2, 1, 0]),
        (["né ok", "né ok", "Ne\u0301\u00a0ok.", "x"], {}, ["né ok", "x"], [0, 0, 0, 1]),
        (["a", "A", "b"], {}, ["A", "a", "b"], [1, 0, 2]),
        (["Co", "CO", "N"], {"keep_label_case": True}, ["CO", "Co", "N"], [1, 0, 2]),
        (["p;q", "p", "r"], {"label_separator": "none"}, ["p", "p;q", "r"], [1, 0, 2]),
    ],
)
def test_one_label_a_node(read_columns, written, options, classes, labels):
    graph = read_columns({"y": written}, **options)
    assert (graph.info.classes, graph.labels.tolist()) == (classes, labels)
    assert graph.info.task == ("binary" if len(classes) == 2 else "multiclass")


@pytest.mark.parametrize(
    ("column", "classes"), [([True, False, None], ["False", "True"]), ([1.0, 0.0, float("nan")], ["0", "1"])]
)
def test_typed_labels(read, column, classes):
    graph = read(pa.table({"id": list("abc"), "y": column}))
    assert (graph.info.classes, graph.labels.tolist()) == (classes, [1, 0, -1])


@pytest.mark.parametrize(
    ("columns", "options", "classes"),
    [
        ({"p": [1, 0, 1, None], "q": ["yes", "yes", "no", "no"]}, {"label": ["p", "q"]}, ["p", "q"]),
        ({"y": [["p", "q"], ["q"], ["p"], None]}, {}, ["p", "q"]),
        ({"y": ["['p', 'q']", "['q']", "['p']", ""]}, {}, ["p", "q"]),
        ({"y": ["p; q", "q", "p", ""]}, {"label_separator": ";"}, ["p", "q"]),
        ({"y": [[1, 1], [0, 1], [1, 0], None]}, {}, ["0", "1"]),
    ],
)
def test_several_labels_a_node(read, columns, options, classes):
    graph = read(pa.table({"id": list("abcd")} | columns), **options)
    assert (graph.info.task, graph.info.classes) == ("multilabel", classes)
    assert graph.labels.tolist() == [[1, 1], [0, 1], [1, 0], [-1, -1]]
    assert graph.info.encoding["nodes"]["node"]["features"] == []


def test_amounts_are_read_as_numbers_are_and_alike_in_a_newer_table(read_columns, read):
    prices = [f"{n},25" for n in range(1000, 1028)] + ["", "-1"]
    graph = read_columns({"y": prices, "z": range(30)}, label=["y", "z"], unlabelled=-1)
    assert (graph.info.task, graph.info.classes, graph.info.class_sizes) == (
        "regression",
        ["y", "z"],
        [28, 30],
    )
    assert graph.labels[1].tolist() == [1001.25, 1]
    assert read("id;y;z / a;1,500;2 / b;;", like=read.last).labels[0].tolist() == [1.5, 2]
    assert np.isnan(read("id / a / b", like=read.last).labels).all()


@pytest.mark.parametrize(("task", "stored"), [("regression", "regression"), ("classification", "multiclass")])
def test_the_task_settles_whole_numbers(read_columns, task, stored):
    assert read_columns({"y": range(30)}, task=task).info.task == stored


def test_an_amount_in_other_units_is_refused_by_name(read_columns):
    miles = np.random.default_rng(0).lognormal(3, 2, 200)
    with pytest.raises(InputError, match="--drop 'km'"):
        read_columns({"y": miles.round(2), "km": (miles * 1.609).round(1), "age": range(200)})


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [-1, 0, 1]}, {}, "(?s)-1 is ambiguous.*--unlabelled=-1"),
        ({"y": ["EU", "NA", "AS"]}, {}, "NA is ambiguous"),
        ({"y": ["1", "2", "unknown"]}, {}, "(?s)unknown is ambiguous.*--unlabelled=unknown"),
        ({"y": ["p", "q", "NA", "?"]}, {"unlabelled": "?"}, "NA is ambiguous"),
        (
            {"y": [0, 1], "z": [0, 1]},
            {"label": ["y", "z"], "label_separator": ";"},
            "--label-separator applies",
        ),
        (
            {"y": [0, 1], "z": [0, 1]},
            {"label": ["y", "z"], "keep_label_case": True},
            "--keep-label-case applies",
        ),
        ({"y": ["p|q", "p", "q"]}, {}, "--label-separator '|'"),
        ({"y": ["p", "p", ""]}, {}, "only the label 'p'"),
        ({"y": ["", ""]}, {}, "no labels"),
        ({"y": [*range(30)] * 9}, {}, "--task classification or --task regression"),
        ({"y": [1, 1.5, 2]}, {}, "--task classification or --task regression"),
        ({"y": ["1.5", "high"]}, {"task": "regression"}, "'high' in data row 2"),
        ({"y": [1, 2]}, {"task": "regression", "positive": 1}, "--positive is for classes"),
        ({"y": [1, 2]}, {"task": "ranking"}, "--task is classification or regression"),
        ({"y": ["p", "q"]}, {"positive": "r"}, "not one of the labels"),
        ({"y": [0, 1], "z": [0, 2]}, {"label": ["y", "z"]}, "'z' has '2'"),
    ],
)
def test_refuses(read_columns, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_columns(columns, **options)
