import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import csa_dist  # noqa: F401  before torch, so that tests that run side by side share the cores well

# Unless they are asked for a device, tests run on the CPU, and Triton's kernels in its interpreter.
if os.environ.get("CSA_DIST_TEST_DEVICE") != "cuda":
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "1"}

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CSA_DIST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real public graphs, which are not part of the repository."""
    if not os.environ.get("CSA_DIST_TEST_DATA"):
        pytest.skip("CSA_DIST_TEST_DATA is not set")
    return Path(os.environ["CSA_DIST_TEST_DATA"]).resolve()
