from dataclasses import replace

import pyarrow as pa
import pytest

from csa_dist import InputError
from csa_dist.graph import find_rows, node_ids, open_graph, save_graph


def test_rows_stand_in_for_missing_ids(small_graph):
    assert node_ids(small_graph).to_pylist() == list(range(200))
    assert find_rows(small_graph, [7, "3", 7]).tolist() == [7, 3, 7]
    assert find_rows(small_graph, []).tolist() == []


def test_stored_ids_are_found_as_written(small_graph, tmp_path):
    ids = pa.array(["007", "7", "Zoë", *map("n{}".format, range(197))], pa.large_string())
    graph = open_graph(save_graph(replace(small_graph, ids=ids), tmp_path))
    assert node_ids(graph) == ids
    assert find_rows(graph, ["Zoë", 7, "007"]).tolist() == [2, 1, 0]
    assert find_rows(graph, pa.chunked_array([[7], [7]])).tolist() == [1, 1]
    with pytest.raises(InputError, match=r"1 id\(s\) are not in the graph.*'07'"):
        find_rows(graph, ["7", "07"])
