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
        ({"y": [n / 7 for n in range(30)] * 9}, {}, "not quantities"),
        ({"y": ["p", "q"]}, {"positive": "r"}, "not one of the labels"),
        ({"y": [0, 1], "z": [0, 2]}, {"label": ["y", "z"]}, "'z' has '2'"),
    ],
)
def test_refuses(read_columns, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_columns(columns, **options)
