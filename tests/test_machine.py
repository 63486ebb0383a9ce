import pytest

from tests.mounts import python_after

LIMITS = {
    "v1": "echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us; "
    "echo 200000000 >memory/memory.limit_in_bytes",
    "v2": "echo 100000 100000 >cpu.max; echo 200000000 >memory.max",
}


@pytest.mark.parametrize("version", LIMITS)
def test_a_containers_limits_are_counted(version):
    mounting = f"mount -t tmpfs none /sys/fs/cgroup; (cd /sys/fs/cgroup; mkdir cpu memory; {LIMITS[version]})"
    code = "from csa_dist.machine import *; print(usable_memory(), usable_cores())"
    memory, cores = map(int, python_after(mounting, code).split())
    assert cores == 1 and 100e6 < memory < 200e6
