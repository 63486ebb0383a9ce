import pytest

from csa_dist.machine import usable_cores
from tests.mounts import python_after

V1 = (
    "echo 50000 >cpu/{0}/cpu.cfs_quota_us; echo 100000 >cpu/{0}/cpu.cfs_period_us; "
    "echo 200000000 >memory/{0}/memory.limit_in_bytes; echo -1 >cpu/job/step/cpu.cfs_quota_us"
)
V2 = "echo 100000 100000 >{0}/cpu.max; echo 200000000 >{0}/memory.max; echo max >job/step/memory.max"
MEMBERSHIPS = {V1: r"4:memory:/job/step\n2:cpu,cpuacct:/job/step", V2: "0::/job/step"}


@pytest.mark.parametrize("limited", [".", "job"], ids=["a container", "a Slurm job"])
@pytest.mark.parametrize("limits", [V1, V2], ids=["v1", "v2"])
def test_the_limits_of_any_enclosing_cgroup_are_counted(limits, limited):
    mounting = f"""
        mount -t tmpfs none /sys/fs/cgroup
        (cd /sys/fs/cgroup; mkdir -p job/step cpu/job/step memory/job/step; {limits.format(limited)})
        printf '{MEMBERSHIPS[limits]}' >/sys/fs/cgroup/own; mount --bind /sys/fs/cgroup/own /proc/$$/cgroup"""
    code = "from csa_dist.machine import *; print(usable_memory(), usable_cores())"
    memory, cores = map(int, python_after(mounting, code).split())
    assert cores == 1 and 100e6 < memory < 200e6


def test_a_slurm_job_that_is_not_confined_keeps_to_its_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert usable_cores() == 1
