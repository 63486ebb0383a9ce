import datetime
import gzip

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import feather
from scipy import io, sparse

from csa_dist import InputError
from csa_dist.graph import node_ids
from tests.graph.tables.examples import TABLE, pairs

ROWS = [TABLE.column_names, *(list(row.values()) for row in TABLE.to_pylist())]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_json_lines_and_feather(assert_clean, tmp_path):
    lines = TABLE.to_pandas().to_json(orient="records", lines=True).encode()
    (tmp_path / "n.jsonl").write_bytes(b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\n"))
    (tmp_path / "n.ndjson.gz").write_bytes(gzip.compress(lines))
    (tmp_path / "part-0").write_bytes(lines)
    feather.write_feather(TABLE, tmp_path / "n.feather")
    for name in ("n.jsonl", "n.ndjson.gz", "part-0", "n.feather"):
        assert_clean(tmp_path / name, b'{"target": "b", "source": "a"}')


def test_json_ids_that_look_like_dates_stay_as_written(read):
    nodes = b'{"day": "2024-01-01", "y": 0}\n{"day": "2024-01-02", "y": 1}'
    assert node_ids(read(nodes, "2024-01-01,2024-01-02")).to_pylist() == ["2024-01-01", "2024-01-02"]


def test_a_json_array_is_refused(read, tmp_path):
    TABLE.to_pandas().to_json(tmp_path / "n.json", orient="records")
    with pytest.raises(InputError, match="must be JSON Lines"):
        read(tmp_path / "n.json")


def test_a_workbook_with_notes_a_title_and_a_margin(assert_clean, tmp_path):
    rows = [[None, "Customers"], [], *([None, *row] for row in ROWS)]
    assert_clean(workbook(tmp_path / "b.xlsx", notes=[["Made", "today"]], customers=rows))


def test_a_workbooks_cells_keep_their_values(read, tmp_path):
    days = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 2, 1, 12), datetime.datetime(2023, 5, 6)]
    columns = {"id": [7, 8, 9], "x": [1.234, 2.5e3, 0], "day": days, "z": ["1,5", "2", "4"], "y": [0, 1, 0]}
    book = workbook(tmp_path / "b.xlsx", nodes=[list(columns), *zip(*columns.values(), strict=True)])
    graph = read(book, "7,9")
    assert graph.info.fingerprint == read(pa.table(columns), "7,9").info.fingerprint
    assert node_ids(graph).to_pylist() == [7, 8, 9]


def test_a_sheet_is_named_where_several_could_be_the_table(read, assert_clean, tmp_path):
    book = workbook(tmp_path / "b.xlsx", people=ROWS, payments=[["payer", "payee"], ["a", "b"]])
    with pytest.raises(InputError, match=r"'people', 'payments'.*b\.xlsx#"):
        read(book, book)
    assert_clean(book, tmp_path / "b.xlsx#payments")


@pytest.mark.parametrize("form", [sparse.coo_array, np.array])
def test_matrix_market_counts_from_one(read, tmp_path, form):
    io.mmwrite(tmp_path / "m.mtx", form([[0, 2.5, 0], [4, 0, 0], [0, 0, 0]]))
    graph = read("id,y / 1,p / 2,q / 3,p", tmp_path / "m.mtx", directed=True, edge_weight="weight")
    assert (pairs(graph), graph.edge_features.tolist()) == ([(0, 1), (1, 0)], [[1], [-1]])
    with pytest.raises(InputError, match="counts from 1"):  # although every end would join
        read("id,y / 0,p / 1,q / 2,p", tmp_path / "m.mtx", drop_unknown_edges=True)


def test_a_matrix_that_is_not_square_is_refused(read, tmp_path):
    io.mmwrite(tmp_path / "m.mtx", sparse.coo_array([[0, 1], [1, 0], [1, 1]]))
    with pytest.raises(InputError, match="two kinds of node"):
        read("id,y / 1,p / 2,q / 3,p", tmp_path / "m.mtx")
