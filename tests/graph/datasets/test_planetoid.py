import os
import pickle
import shutil

import pytest

from csa_dist import InputError
from csa_dist.graph.sources import load_source


@pytest.mark.parametrize("name", ["Cora", "CiteSeer"])
def test_agrees_with_pyg_and_writes_nothing_into_the_root(name, shared_data, tmp_path, assert_same_as_pyg):
    from torch_geometric.datasets import Planetoid

    shutil.copytree(shared_data / "pyg" / name, tmp_path / name)
    before = sorted(tmp_path.rglob("*"))
    graph = load_source(name.upper(), tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    (tmp_path / name / "geom-gcn").chmod(0o755)
    assert_same_as_pyg(graph, Planetoid(str(tmp_path), name, split="geom-gcn")[0])


def test_a_pickle_runs_no_code(tmp_path):
    from csa_dist.graph.datasets.planetoid import read_planetoid

    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "ind.cora.allx").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(InputError, match=r"ind\.cora\.allx is truncated or damaged"):
        read_planetoid(tmp_path, "cora")
    assert not (tmp_path / "made").exists()
