"""This process's cores and GPUs."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

from csa_dist.errors import InputError
from csa_dist.machine import usable_cores


class UnusableGpu(InputError):
    pass


def this_machine() -> dict[str, float]:
    return {"CPU": usable_cores(), "GPU": torch.cuda.device_count()}


def checked_device(use_gpu: bool) -> torch.device:
    """Ray and torch both count GPUs that torch cannot use, as with too old a driver."""
    try:
        if use_gpu:
            torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        raise UnusableGpu(
            f"torch {torch.__version__} cannot use the GPUs of {platform.node()}: "
            f"{str(error).partition('. ')[0]}. CUDA 13 needs NVIDIA's driver 580, and CUDA 12 needs 525. "
            "Install a build of torch that suits the driver, or set cluster.device=cpu."
        ) from None
    return torch.device("cuda" if use_gpu else "cpu")


def use_threads(count: int) -> None:
    """Set the threads of torch, and of the Numba kernels that the calling thread runs."""
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """`use_threads` for a while, in a process that is the caller's."""
    for_numba, for_torch = numba.get_num_threads(), torch.get_num_threads()
    use_threads(count)
    try:
        yield
    finally:
        numba.set_num_threads(for_numba)
        torch.set_num_threads(for_torch)
