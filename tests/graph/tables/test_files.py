import bz2
import gzip
import lzma
import os
import zipfile

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from csa_dist import InputError
from csa_dist.graph import node_ids
from tests.graph.tables.examples import CSV, TABLE


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("lz4", lambda data: pa.compress(data, "lz4", asbytes=True)),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_whole_and_truncated(read, assert_clean, tmp_path, suffix, compress):
    path = tmp_path / f"table.csv.{suffix}"
    path.write_bytes(compress(CSV))
    assert_clean(path)
    path.write_bytes(compress(CSV)[:-6])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_zip(assert_clean, tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", CSV)
    assert_clean(tmp_path / "table.zip")


def test_folders_and_patterns_of_parts(assert_clean, tmp_path):
    folder = tmp_path / "parts"
    folder.mkdir()
    for index, part in enumerate((TABLE[:2], TABLE[:0], TABLE[2:].select([3, 2, 1, 0]))):
        pq.write_table(part, folder / f"part-{index}.snappy.parquet")
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.crc").write_bytes(b"\0")
    assert_clean(folder)
    assert_clean(folder / "part-*")


def test_partition_folders_give_a_column(assert_clean, tmp_path):
    pq.write_to_dataset(TABLE, tmp_path / "parts", partition_cols=["y"])
    assert_clean(tmp_path / "parts")


@pytest.mark.parametrize(
    "parts",
    [
        {"n_0": "a,1.5,true,p", "n_1": "b,2,false,p / c,40,true,q", "n_header": ":ID,age:float,vip,y:string"},
        {"xaa": "id,age,vip,y / a,1.5,true,p / b,2,false,p", "xab": "c,40.0,true,q"},
        {"0": "id,age,vip,y", "1": "y,id,age,vip / p,a,1.5,true / p,b,2,false / q,c,40,true"},
    ],
)
def test_parts_share_a_header(assert_clean, tmp_path, parts):
    (tmp_path / "parts").mkdir()
    for name, text in parts.items():
        (tmp_path / "parts" / name).write_text(text.replace(" / ", "\n"))
    assert_clean(tmp_path / "parts")
    if "xaa" not in parts:  # given apart, a table with no header holds more columns
        assert_clean([tmp_path / "parts" / name for name in parts])


def test_a_table_with_no_rows_does_not_lend_its_header_to_another(read):
    with pytest.raises(InputError, match="has a header but no rows"):
        read(["id,y", "id,x / a,p / b,q"])


def test_parquet_that_is_named_for_its_own_compression(assert_clean, tmp_path):
    pq.write_table(TABLE, tmp_path / "nodes.parquet.gz", compression="gzip")
    assert_clean(tmp_path / "nodes.parquet.gz")


def test_urls(assert_clean, server, tmp_path):
    with fsspec.open(f"memory://{tmp_path}/nodes/part", "wb") as file:
        pq.write_table(TABLE, file)
    (server.folder / "edges.csv.gz").write_bytes(gzip.compress(b"a,b\n"))
    assert_clean(f"memory://{tmp_path}/nodes", f"{server.url}/edges.csv.gz")


def test_tables_and_frames_in_memory(assert_clean, tmp_path):
    frame = TABLE.to_pandas().astype({"y": "category"})
    assert_clean(TABLE, pa.table({"u": ["a"], "v": ["b"]}))
    assert_clean(frame.set_axis([5, 3, 9]), pd.DataFrame([("a", "b")]))
    assert_clean(frame.set_index("id"))
    assert_clean(frame.set_index("id").rename_axis(None))
    for index in (frame.set_axis([5, 3, 9]), frame.set_index("id").rename_axis("user")):
        index.to_parquet(tmp_path / "frame.parquet")
        assert_clean(tmp_path / "frame.parquet")


def test_ids_that_pandas_stores_as_a_range(read, tmp_path):
    pd.DataFrame({"y": [0, 1, 0]}, pd.RangeIndex(10, 40, 10, name="user")).to_parquet(tmp_path / "f.parquet")
    assert node_ids(read(tmp_path / "f.parquet", "10,30")).to_pylist() == [10, 20, 30]


def test_refuses(read, tmp_path):
    (tmp_path / "parts").mkdir()
    pq.write_table(TABLE, tmp_path / "parts/0.parquet")
    pq.write_table(TABLE.drop_columns("age"), tmp_path / "parts/1.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "parts/0.parquet").read_bytes()[:-9])
    (tmp_path / "book.xlsx").touch()
    (tmp_path / "frame.pkl").touch()
    os.mkfifo(tmp_path / "pipe")
    problems = {
        "pipe": "is a pipe",
        "parts": "differ in the columns 'age'",
        "cut.parquet": "truncated",
        "book.xlsx": "Cannot read the workbook",
        "frame.pkl": "Save it as CSV",
        "absent.csv": "does not exist",
    }
    for name, message in problems.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)
    with pytest.raises(InputError, match="must be a path"):
        read(42)
