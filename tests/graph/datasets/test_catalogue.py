import csv
import re
import shutil
from dataclasses import replace
from importlib.metadata import distribution

import pytest

from csa_dist import InputError, RunError
from csa_dist.graph import ensure_prepared, read_info
from csa_dist.graph.datasets import catalogue


@pytest.fixture
def arxiv(server, write_ogb, cache, monkeypatch):
    shutil.make_archive(server.folder / "arxiv", "zip", write_ogb().parent, "arxiv")
    local = replace(catalogue.DATA_SETS["ogbn-arxiv"], urls=[f"{server.url}/arxiv.zip"])
    monkeypatch.setitem(catalogue.DATA_SETS, "ogbn-arxiv", local)
    return server


def test_addresses_are_those_in_ogbs_catalogue():
    with distribution("ogb").locate_file("ogb/nodeproppred/master.csv").open() as file:
        urls = next(row for row in csv.DictReader(file) if row[""] == "url")
    for name in ("ogbn-products", "ogbn-arxiv"):
        assert catalogue.DATA_SETS[name].urls == [urls[name]]


def test_downloads_once_into_the_root(arxiv, tmp_path, capsys):
    location = ensure_prepared("OGBN-Arxiv", tmp_path / "root")
    assert (read_info(location).name, read_info(location).num_edges) == ("ogbn-arxiv", 6)
    assert sorted(path.name for path in (tmp_path / "root/ogbn_arxiv").iterdir()) == ["raw", "split"]
    assert "Downloading arxiv.zip" in capsys.readouterr().err
    assert ensure_prepared("ogbn_arxiv", tmp_path / "root") == location
    assert arxiv.served == ["/arxiv.zip"]


def test_a_download_cut_halfway_leaves_nothing_and_can_be_repeated(arxiv, cache):
    arxiv.cuts = True
    with pytest.raises(RunError, match="Could not download"):
        ensure_prepared("ogbn-arxiv")
    assert not (cache / "downloads/ogbn_arxiv").exists()
    arxiv.cuts = False
    assert read_info(ensure_prepared("ogbn-arxiv")).num_nodes == 5
    assert not list(cache.rglob("*.download"))


def test_geom_gcns_files_come_from_a_commit():
    urls = [url for each in catalogue.DATA_SETS.values() for url in each.urls if "geom-gcn" in url]
    assert len(urls) == 9 * 10 + 6 * 2 and all(re.search("/geom-gcn/[0-9a-f]{40}/", url) for url in urls)


def test_coras_real_files_pass_their_checksums_and_a_changed_one_does_not(
    server, shared_data, cache, monkeypatch
):
    cora = catalogue.DATA_SETS["cora"]
    for name in cora.files:
        shutil.copyfile(shared_data / "pyg" / cora.folder / name, server.folder / name)
    monkeypatch.setitem(
        catalogue.DATA_SETS, "cora", replace(cora, urls=[f"{server.url}/{name}" for name in cora.files])
    )
    index = server.folder / "ind.cora.test.index"
    real = index.read_bytes()
    index.write_bytes(real[::-1])
    with pytest.raises(RunError, match=r"test\.index: what came does not match its checksum"):
        ensure_prepared("cora")
    index.write_bytes(real)
    assert read_info(ensure_prepared("cora")).num_nodes == 2708
    assert len(server.served) == len(cora.files) + 1


@pytest.mark.parametrize(("content", "message"), [(None, "404"), ("<html>", "not OGB's archive")])
def test_a_wrong_answer_is_explained(arxiv, content, message):
    (arxiv.folder / "arxiv.zip").unlink()
    if content:
        (arxiv.folder / "arxiv.zip").write_text(content)
    with pytest.raises(RunError, match=message):
        ensure_prepared("ogbn-arxiv")


def test_a_users_folder_in_the_way_is_spared(arxiv, tmp_path, cache):
    notes = tmp_path / "root/ogbn_arxiv/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    ensure_prepared("ogbn-arxiv", tmp_path / "root")
    assert [path for path in (tmp_path / "root").rglob("*") if path.is_file()] == [notes]
    assert (cache / "downloads/ogbn_arxiv/raw").is_dir()


def test_a_read_only_root_is_left_alone(arxiv, tmp_path):
    (tmp_path / "root").mkdir(0o555)
    assert read_info(ensure_prepared("ogbn-arxiv", tmp_path / "root")).num_nodes == 5
    assert not list((tmp_path / "root").iterdir())


def test_a_missing_file_is_named(tmp_path):
    (tmp_path / "texas/raw").mkdir(parents=True)
    (tmp_path / "texas/raw/out1_node_feature_label.txt").touch()
    with pytest.raises(InputError, match=r"out1_graph_edges\.txt is missing"):
        ensure_prepared("texas", tmp_path)
