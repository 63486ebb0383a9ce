import os
import subprocess
import sys

import pytest

import csa_dist
from csa_dist.cli import main
from csa_dist.commands import doctor
from csa_dist.models import MODELS
from csa_dist.ops import backend, cpu, reference
from tests.examples import CPU


def run(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["csa-dist", "doctor", *arguments])
    with pytest.raises(SystemExit) as exit:
        main()
    captured = capsys.readouterr()
    return exit.value.code, captured.err + captured.out


def test_this_machine_passes(monkeypatch, capsys):
    status, text = run(monkeypatch, capsys)
    assert (status, text.splitlines()[-1]) == (0, "All checks passed.")
    for expected in (
        "torch 2.",
        "shared memory",
        "No GPU",
        "aggregate",
        *(f"Training {name} " for name in MODELS),
    ):
        assert expected in text


def test_a_wrong_kernel_is_named_with_a_fix(monkeypatch, capsys):
    monkeypatch.setattr(cpu, "softmax_backward", lambda block, weights, grad: grad)
    status, text = run(monkeypatch, capsys)
    assert status == 1
    assert "FAIL  softmax, padded" in text and "ok    aggregate, padded" in text and "Reinstall numba" in text


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--device", "cuda"], "no GPU"), (["--device", "tpu"], "cuda")]
)
def test_a_device_that_is_not_here_is_bad_input(monkeypatch, capsys, arguments, cause):
    status, text = run(monkeypatch, capsys, *arguments)
    assert status == 2
    assert cause in text


def test_a_second_pool_of_threads_is_noticed():
    code = "from csa_dist.commands.doctor import _thread_pool; print(_thread_pool())"
    alone = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}  # what Numba falls back to without OpenMP
    finding = subprocess.check_output([sys.executable, "-c", code], env=alone, text=True)
    assert finding.startswith("note") and "libgomp1" in finding


def test_gpus_that_torch_cannot_use_get_one_plain_error(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    assert "driver 580" in str(csa_dist.doctor().findings[-1])
    with pytest.raises(csa_dist.InputError, match=r"^torch .* cannot use the GPUs .*cluster.device=cpu.$"):
        csa_dist.train("demo", out=tmp_path)


def test_a_driver_without_a_cuda_torch_is_noticed(monkeypatch, tmp_path):
    monkeypatch.setattr(doctor, "NVIDIA_DRIVER", tmp_path)
    assert "There is an NVIDIA driver" in str(list(doctor._machine())[-1])


def test_the_gpu_checks_run_and_name_a_capture_that_fails(monkeypatch):
    pytest.importorskip("triton")
    from tests.training.gpu.simulated import Graph, simulated_cuda

    monkeypatch.setattr(backend, "_load", lambda name: reference)
    with simulated_cuda():
        assert {finding.status for finding in doctor.gpu_path(CPU, has_bf16=False)} == {"ok"}
        monkeypatch.setattr(Graph, "replay", lambda self: None)
        first = next(finding for finding in doctor.gpu_path(CPU, has_bf16=False) if finding.status == "FAIL")
    assert "cluster.cuda_graphs=false" in str(first)


@pytest.mark.ray
def test_two_workers_are_checked_against_one():
    last = csa_dist.doctor(workers=2).findings[-1]
    assert (last.status, last.text.split(":")[0]) == ("ok", "Training on 2 workers as on one")
