import numpy as np
import pytest

from csa_dist import InputError
from csa_dist.graph import Part, save_graph

TRAINING = 'id,age,city,v,y / a,20,Oslo,"[0,2]",ok / b,40,Rome,"[2,0]",bad / c,,Oslo,"[1,1]",ok'


@pytest.fixture
def trained(read, tmp_path):
    graph = read(TRAINING, directed=True)
    return graph, save_graph(graph, tmp_path / "trained")


def test_a_newer_graph_is_encoded_as_the_training_graph_was(read, trained):
    graph, location = trained
    newer = read('City,v,id,extra,age / Lima,"[1,3]",z,1,1e9 / ROME,"[2,0]",b,2,40', "z,b", like=location)
    assert (newer.info.encoding, newer.info.classes) == (graph.info.encoding, ["ok", "bad"])
    assert newer.features.tolist() == [
        [10, 0, 0, 0, 0, pytest.approx(2 * 1.5**0.5)],
        graph.features[1].tolist(),
    ]
    assert (newer.info.directed, newer.labels.tolist(), newer.splits.any()) == (True, [-1, -1], False)


def test_a_run_will_do_and_labels_are_kept_for_scoring(read, trained, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/graph.json").write_text(trained[0].info.model_dump_json())
    newer = read("id,age,city,v,y / a,,,,bad / b,,,,new", like=tmp_path / "run")
    assert (newer.labels.tolist(), newer.splits.tolist()) == ([1, -1], [[Part.TEST, Part.UNUSED]])
    assert any("training graph lacks, such as 'new'" in note for note in newer.info.notes)
    assert np.array_equal(read(TRAINING, like=tmp_path / "run").features, trained[0].features)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ("id,city,v / a,, / b,,", {}, "no column 'age'"),
        ("id,age,city,v / a,old,, / b,1,,", {}, "'old' in data row 1"),
        ("id,age,city,v / a,1,,[1] / b,1,,[2]", {}, "must all have 2 numbers"),
        ("id,age,city,v / a,1,,3 / b,1,,4", {}, "another kind"),
        (TRAINING, {"categorical": ["age"]}, "--categorical is settled"),
        (TRAINING, {"drop": ["age"]}, "--drop"),
    ],
)
def test_refuses(read, trained, nodes, options, message):
    with pytest.raises(InputError, match=message):
        read(nodes, like=trained[1], **options)


def test_refuses_a_graph_that_came_from_no_tables(read, small_graph, tmp_path):
    with pytest.raises(InputError, match="prepared from tables"):
        read(TRAINING, like=save_graph(small_graph, tmp_path / "demo"))
