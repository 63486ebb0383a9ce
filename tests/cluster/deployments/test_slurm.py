"""cluster/slurm.sh under Debian's Slurm, on a controller and two nodes without GPUs."""

import os
from pathlib import Path

import pytest

from tests.cluster.hosts import needs
from tests.cluster.runs import SETTINGS, assert_same_run
from tests.waiting import wait_for

pytestmark = [pytest.mark.ray, pytest.mark.deployment, pytest.mark.timeout(1800)]
ROOT = Path(__file__).parents[3]
CONFIG = """
ClusterName=test
SlurmctldHost=login({0.address})
SlurmUser=root
StateSaveLocation=/srv/home
SlurmdSpoolDir=/srv/home
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node1 NodeAddr={1.address} CPUs=2 RealMemory=4000
NodeName=node2 NodeAddr={2.address} CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
"""
# The machine's own cgroups are hidden, so that Slurm can change none of them.
DAEMONS = 'mount -t tmpfs none /sys/fs/cgroup; mkdir -p /run/munge; munged --force; exec "$0" -D'


@pytest.fixture
def login(boot, network, s3):
    needs("munged", "slurmctld", "slurmd", "sbatch")
    environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    environment["SLURM_CONF"] = "/srv/shared/slurm.conf"
    volumes = {"/srv/shared": network.folder / "slurm"}
    hosts = [
        boot(name, environment, volumes, ["/run", "/var", "/tmp"]) for name in ("login", "node1", "node2")
    ]
    (network.folder / "slurm/slurm.conf").write_text(CONFIG.format(*hosts))
    (network.folder / "slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # or slurmd looks for them
    for host, daemon in zip(hosts, ("slurmctld", "slurmd", "slurmd"), strict=True):
        host.start("sh", "-ec", DAEMONS, daemon)
    hosts[0].wait_until(lambda: hosts[0].run("sinfo", "-ho", "%D %t").stdout == "2 idle\n")
    return hosts[0]


def test_a_job_trains_on_both_nodes_and_leaves_nothing(login, network, reference, out):
    options = ["--wait", "--gpus-per-node=0", "--output=/srv/shared/job.log"]
    command = ["train", "demo", *SETTINGS, "cluster.workers=2", "cluster.threads=2", "--out", out]
    done = login.run("env", "-C", ROOT, "sbatch", *options, "cluster/slurm.sh", *command, seconds=900)
    log = (network.folder / "slurm/job.log").read_text()
    assert done.returncode == 0 and "on 2 worker(s)" in log, done.stderr + log
    assert_same_run(out, reference)
    for node in network.hosts[-2:]:
        assert node.output("sh", "-c", "ls /tmp/csa-dist-0/fetched")
        wait_for(lambda node=node: not node.processes("raylet"), seconds=90)

    # This Slurm confines no job, and yet one keeps to the core that it was given.
    code = "import os, csa_dist.machine as m; print(len(os.sched_getaffinity(0)) > 1, m.usable_cores())"
    assert login.output("srun", "--cpus-per-task=1", "--mem=500", "python", "-c", code) == "True 1\n"
