import os
from pathlib import Path

import pytest

import csa_dist
from tests.mounts import python_after

CODE = """
import torch
import csa_dist.graph.derived.rings, csa_dist.ops.cpu
from csa_dist.sampling.relabel import Relabeller
print(Relabeller(9)(torch.tensor([7]).int(), torch.tensor([2, 7]).int())[1].tolist())
"""


@pytest.mark.parametrize("cache", ["home/cache", "writable"])
def test_kernels_run_with_a_read_only_home_and_install(tmp_path, cache):
    home = tmp_path / "home"
    home.mkdir()
    mounting = "\n".join(f"mount --bind -o ro '{at}' '{at}'" for at in (home, Path(csa_dist.__file__).parent))
    places = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "CSA_DIST_CACHE": tmp_path / cache}
    assert python_after(mounting, CODE, env=os.environ | places) == "[1, 0]\n"
    assert any(tmp_path.rglob("*.nbi")) == (cache == "writable")
