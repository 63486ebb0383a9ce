import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import csa_dist

pytest.importorskip("triton")


def launched_kernels():
    sources = (file.read_text() for file in (Path(csa_dist.__file__).parent / "ops" / "gpu").glob("*.py"))
    return {name for source in sources for name in re.findall(r"@triton\.jit\(.*\)\ndef (\w+)", source)}


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles(capability, tmp_path):
    finished = subprocess.run(
        [sys.executable, "-m", "tests.ops.gpu_compiling", str(capability)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    kernels = json.loads(finished.stdout)
    assert {kernel["name"] for kernel in kernels} == launched_kernels()
    for kernel in kernels:
        assert f".target sm_{capability}" in kernel["ptx"]
        assert kernel["binary_bytes"]
        if kernel["name"] in ("_aggregate", "_edge_scores") and not kernel["case"].startswith("term_softmax"):
            assert "ld.global.v4" in kernel["ptx"]  # rows of 100 floats are read 16 bytes at a time
