"""`csa-dist doctor`."""

import importlib.metadata
import os
import platform
import shutil
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

import numba
import torch

from csa_dist.commands.train import train
from csa_dist.config import load_config
from csa_dist.devices.local import UnusableGpu, checked_device, this_machine
from csa_dist.devices.memory import GIB
from csa_dist.devices.placement import Placement
from csa_dist.devices.precision import computing_in
from csa_dist.machine import SHARED_MEMORY, usable_cores, usable_memory
from csa_dist.models import MODELS
from csa_dist.ops.backend import Backend
from csa_dist.ops.check import Comparison, check_kernels
from csa_dist.service.capacity import plan_workers
from csa_dist.training.gpu.miniature import small_config, small_graph
from csa_dist.training.gpu.self_check import check_training
from csa_dist.version import __version__

PACKAGES = ("torch", "triton", "numba", "numpy", "torch-geometric", "ray")
NVIDIA_DRIVER = Path("/dev/nvidiactl")
USE_CPU = "Until then, cluster.device=cpu avoids the GPU."
KERNEL_FIXES = {
    "cpu": "Reinstall numba, and empty its cache: NUMBA_CACHE_DIR, or the package's __pycache__ folders.",
    "gpu": f"Install the Triton release that this torch asks for, and empty ~/.triton/cache. {USE_CPU}",
}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "FAIL"]
    text: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.status:<5} {self.text}" + (f"\n      {self.fix}" if self.status != "ok" else "")


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.status != "FAIL" for finding in self.findings)

    @property
    def verdict(self) -> str:
        failures = sum(finding.status == "FAIL" for finding in self.findings)
        return f"{failures} check(s) failed." if failures else "All checks passed."

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.verdict}>"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.verdict])


def doctor(
    *, device: str = "auto", workers: int | None = None, show: Callable[[Finding], object] | None = None
) -> Diagnosis:
    """Check that this machine computes what the reference does, and say what to fix if it does not.

    Args:
        device: "cpu", "cuda", or "auto" for the GPUs if there are any.
        workers: With more than one, a short run on that many must match a run on one. By default, one for
            each GPU.
        show: Called with each finding as it is made; compiling the kernels takes a while the first time.
    """
    cluster = load_config({"cluster": {"device": device, "workers": workers}}).cluster
    plan = plan_workers(cluster, [this_machine()], "this machine")
    checks = [_machine(), _gpus() if plan.use_gpu else _cpu()]
    if plan.workers > 1:
        checks.append(_workers(cluster.device, plan.workers))
    findings = []
    for finding in chain(*checks):
        findings.append(finding)
        if show:
            show(finding)
    return Diagnosis(findings)


def _machine() -> Iterator[Finding]:
    versions = {
        package.name.replace("_", "-"): package.version for package in importlib.metadata.distributions()
    }
    yield Finding(
        "ok", f"csa-dist {__version__} on Python {platform.python_version()}, {platform.platform()}"
    )
    yield Finding("ok", ", ".join(f"{name} {versions.get(name, 'absent')}" for name in PACKAGES))
    yield Finding("ok", f"{usable_cores()} core(s), {usable_memory() / GIB:.1f} GiB of memory free")
    if SHARED_MEMORY.is_dir():
        free = shutil.disk_usage(SHARED_MEMORY).free
        fix = "Ray and NCCL want at least 1 GiB for several workers. In Docker, add --shm-size=8g."
        yield Finding("ok" if free >= GIB else "note", f"{free / GIB:.2f} GiB of shared memory free", fix)
    if not torch.cuda.device_count():
        fix = (
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
            if torch.version.cuda
            else "Install a CUDA build of torch."
        )
        yield Finding(
            "note" if NVIDIA_DRIVER.exists() else "ok",
            "No GPU that torch can use",
            f"There is an NVIDIA driver. {fix}",
        )


def _cpu() -> Iterator[Finding]:
    device = torch.device("cpu")
    yield from _kernels(device, "cpu", "Numba kernels")
    yield _thread_pool()
    for name in MODELS:
        yield _training(name, device, "cpu", Placement(), "", KERNEL_FIXES["cpu"])


def _thread_pool() -> Finding:
    numba.get_num_threads()  # which makes it choose
    if (layer := numba.threading_layer()) == "omp":
        return Finding("ok", "Numba shares torch's pool of threads")
    fix = (
        "Two pools compete for the cores, which slows each step. Install OpenMP (on Debian or Ubuntu: "
        "apt-get install libgomp1), and set NUMBA_THREADING_LAYER=omp if Numba still chooses another."
    )
    return Finding("note", f"Numba has a pool of threads of its own ({layer}), beside torch's", fix)


def _gpus() -> Iterator[Finding]:
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler or not Path(sysconfig.get_path("include"), "Python.h").exists():
        fix = "Triton builds its launcher with them. On Debian or Ubuntu: apt-get install gcc python3-dev"
        yield Finding("note", "There is no C compiler, or no Python.h", fix)
    try:
        checked_device(use_gpu=True)
    except UnusableGpu as error:
        yield Finding("FAIL", "The GPUs cannot be used", str(error))
        return
    for index in range(torch.cuda.device_count()):
        try:
            gpu, (free, total) = torch.cuda.get_device_properties(index), torch.cuda.mem_get_info(index)
        except RuntimeError as error:
            yield Finding("FAIL", f"GPU {index}: {error}", f"Check nvidia-smi. {USE_CPU}")
            return
        text = f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {free / GIB:.1f} of {total / GIB:.1f} GiB free"
        yield Finding(
            "ok" if gpu.major >= 8 else "note",
            f"GPU {index}: {text}, CUDA {torch.version.cuda}",
            "Triton supports sm_80 and later. Steps on this GPU are in fp32.",
        )
    yield from gpu_path(torch.device("cuda"), torch.cuda.get_device_capability() >= (8, 0))


def gpu_path(device: torch.device, has_bf16: bool) -> Iterator[Finding]:
    """Each check adds one thing to an earlier one, so that the first to fail names the cause."""
    yield from _kernels(device, "gpu", "Triton kernels")
    padded = Placement(fixed_shapes=True)
    captured = replace(padded, captured=True)
    on_host = replace(captured, on_host=frozenset({"graph", "features", "history"}))
    check = partial(_training, device=device, backend="gpu")
    yield check("gat", placement=Placement(), how=", unpadded", fix=KERNEL_FIXES["gpu"])
    yield check("gat", placement=padded, how=", padded", fix=KERNEL_FIXES["gpu"])
    for name in MODELS:
        yield check(name, placement=captured, how=", as a CUDA graph", fix="Set cluster.cuda_graphs=false.")
    for name, precision in [("gat", "tf32"), *((name, "bf16") for name in MODELS)] if has_bf16 else []:
        placement = replace(captured, precision=precision)
        yield check(name, placement=placement, how=f", in {precision}", fix="Set train.gpu_precision=fp32.")
    fix = "This concerns only graphs that do not fit on the GPU. For those, set cluster.device=cpu."
    yield check("gat", placement=on_host, how=", from pinned host memory", fix=fix)


def _kernels(device: torch.device, backend: Backend, title: str) -> Iterator[Finding]:
    try:
        with computing_in("fp32", device):
            comparisons = list(check_kernels(device, backend))
    except Exception as error:
        yield Finding("FAIL", f"{title}: {type(error).__name__}: {error}", KERNEL_FIXES[backend])
        return
    for comparison in comparisons:
        yield Finding("ok" if comparison.passed else "FAIL", str(comparison), KERNEL_FIXES[backend])


def _training(
    name: str, device: torch.device, backend: Backend, placement: Placement, how: str, fix: str
) -> Finding:
    shares = {"model.label_share": 0.25} if "label_share" in MODELS[name].config_class.model_fields else {}
    config = small_config(load_config("demo", {"model.name": name, "model.attention_dropout": 0.1} | shares))
    comparisons = check_training(config, small_graph(features=20, classes=5), device, placement, backend)
    return _judged(f"Training {name} with CSA-III{how}", comparisons, fix)


def _workers(device: str, workers: int) -> Iterator[Finding]:
    def final_loss(count: int) -> float:
        changes = {"cluster.device": device, "cluster.workers": count, "cluster.max_failures": 0}
        changes |= {"train.max_steps": 12, "train.gpu_precision": "fp32"}
        with tempfile.TemporaryDirectory() as folder:
            return train("demo", changes, out=folder).final_loss or 0.0

    def comparisons() -> Iterator[Comparison]:
        yield Comparison("loss", abs(final_loss(workers) / final_loss(1) - 1), 1e-3)

    fix = (
        "Look for NCCL's or Gloo's own message: NCCL_DEBUG=INFO shows more. cluster.workers=1 needs neither."
    )
    yield _judged(f"Training on {workers} workers as on one", comparisons(), fix)


def _judged(title: str, comparisons: Iterable[Comparison], fix: str) -> Finding:
    try:
        done = list(comparisons)
    except Exception as error:  # whatever it is, it is this check's finding, and the others still run
        return Finding("FAIL", f"{title}: {type(error).__name__}: {error}", fix)
    if failed := next((comparison for comparison in done if not comparison.passed), None):
        return Finding("FAIL", f"{title}: {failed}", fix)
    return Finding("ok", f"{title}: relative error {max(comparison.error for comparison in done):.1e}")
