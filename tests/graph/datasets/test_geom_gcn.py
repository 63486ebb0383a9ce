import os
import shutil

import pytest

from csa_dist import InputError
from csa_dist.graph.sources import load_source


def copy(shared_data, name, root):
    shutil.copytree(shared_data / "pyg" / name, root / name, copy_function=shutil.copyfile)
    for folder in (root / name, *(root / name).glob("*/")):
        folder.chmod(0o755)


@pytest.mark.parametrize("name", ["texas", "wisconsin", "actor", "chameleon"])
def test_agrees_with_pyg(name, shared_data, tmp_path, assert_same_as_pyg):
    from torch_geometric import datasets

    copy(shared_data, name, tmp_path)
    if name == "actor":
        theirs = datasets.Actor(str(tmp_path / name))
    else:
        theirs = (datasets.WikipediaNetwork if name == "chameleon" else datasets.WebKB)(str(tmp_path), name)
    assert_same_as_pyg(load_source(name, shared_data / "pyg"), theirs[0])


@pytest.mark.parametrize("file", ["out1_node_feature_label.txt", "out1_graph_edges.txt", "*_3.npz"])
def test_truncated_files_are_named(file, shared_data, tmp_path):
    copy(shared_data, "texas", tmp_path)
    path = next(tmp_path.rglob(file))
    os.truncate(path, path.stat().st_size - 2)
    with pytest.raises(InputError, match=f"{path.name} is truncated"):
        load_source("texas", tmp_path)
