"""The embedded Ray, watched from outside, on a host whose network card leads nowhere."""

import os
import re
import shutil
import signal
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import RunError
from csa_dist.service.train import run_workers
from tests.waiting import wait_for

pytestmark = [
    pytest.mark.ray,
    pytest.mark.skipif(not (shutil.which("ip") and shutil.which("strace")), reason="needs ip and strace"),
]

ISOLATED = Path(__file__).parents[2] / "scripts/isolated"
# With a default route, Ray would pick this address and reach outwards. Both ends stay in the namespace.
DEAD_END = (
    "ip link add eth0 type veth peer name nowhere && ip address add 192.0.2.2/24 dev eth0 && "
    'ip link set nowhere up && ip link set eth0 up && ip route add default via 192.0.2.1 && "$@"'
)
DRIVER = """
import pathlib, sys, time
from csa_dist.config.schema import ClusterConfig
from csa_dist.service.train import run_workers

folder = pathlib.Path(sys.argv[1])

def wait_for_release(group, report):
    import torch.distributed
    torch.distributed.barrier()
    (folder / "started").touch()
    while not (folder / "release").exists():
        time.sleep(0.05)

run_workers(wait_for_release, ClusterConfig(workers=2, threads=1))
"""
# The namespace outlives the driver, so that what the driver leaves behind can be seen.
LINGER = '"$@"; echo $? > "$HOME/draft"; mv "$HOME/draft" "$HOME/status"; exec sleep 60'


@pytest.fixture
def start_driver(tmp_path):
    hosts, long = [], tmp_path / ("scratch" * 10)
    long.mkdir()

    def start(*wrapper):
        command = [*wrapper, sys.executable, "-c", DRIVER, tmp_path]
        host = psutil.Popen(
            [ISOLATED, "sh", "-c", DEAD_END, "-", "sh", "-c", LINGER, "-", *command],
            env=os.environ | {"HOME": str(tmp_path), "TMPDIR": str(long), "RAY_ADDRESS": "192.0.2.1:6379"},
            stderr=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        hosts.append(host)
        wait_for(lambda: (tmp_path / "started").exists() or (tmp_path / "status").exists())
        return host

    yield start
    for host in hosts:
        if host.is_running():
            host.kill()
            host.communicate()


def programs(host):
    found = []
    for process in host.children(recursive=True):
        try:
            if process.status() != psutil.STATUS_ZOMBIE and process.name() not in ("sh", "sleep", "strace"):
                found.append(process)
        except psutil.NoSuchProcess:
            continue
    return found


def test_a_normal_run_stays_on_loopback_quietly_and_leaves_nothing(start_driver, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=connect,bind,listen,sendto,sendmmsg"
    host = start_driver("strace", "--seccomp-bpf", "-fqq", "-e", calls, "-o", trace)
    sockets = subprocess.check_output(
        ["nsenter", "-n", "-t", str(programs(host)[0].pid), "ss", "-Hltun"], text=True
    )
    listening = {line.split()[4].rpartition(":")[0].strip("[]") for line in sockets.splitlines()}
    (tmp_path / "release").touch()
    wait_for((tmp_path / "status").exists)

    assert (tmp_path / "status").read_text() == "0\n"
    assert programs(host) == []
    contacts = [line for line in trace.read_text().splitlines() if " bind(" not in line]
    contacted = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', "\n".join(contacts)))
    assert listening and contacted
    for address in listening | contacted:
        assert ip_address(address.removeprefix("::ffff:")).is_loopback, address
    assert not any("htons(53)" in line for line in contacts)
    assert not (tmp_path / ".ray").exists()
    host.kill()
    assert host.communicate() == (b"", b"")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process(start_driver, tmp_path, ending):
    host = start_driver("env", "--default-signal=INT")
    driver, *others = programs(host)
    assert DRIVER in driver.cmdline() and len(others) > 4
    driver.send_signal(ending)
    wait_for((tmp_path / "status").exists)
    assert (tmp_path / "status").read_text() == f"{128 + ending}\n"
    if ending == signal.SIGKILL:
        wait_for(lambda: not programs(host), seconds=10)
    assert programs(host) == []


def test_a_group_that_cannot_form_shows_the_cause_once_and_keeps_the_logs(capsys):
    def misconfigure():
        os.write(1, b"what a library would log\n")  # as NCCL does; older releases of Train redirect `print`
        os.environ["GLOO_SOCKET_IFNAME"] = "no-such-card"

    with pytest.raises(RunError, match=r"(?s)could not form their group.*Worker \d on .*no-such-card"):
        run_workers(print, ClusterConfig(workers=2, threads=1), setup=misconfigure)
    notes = capsys.readouterr().err
    logs = Path(re.search(r"logs are kept in (.*)\.", notes)[1])
    assert sum("what a library would log" in file.read_text() for file in logs.glob("worker-*.out")) == 2
    assert "Restarting" not in notes
    shutil.rmtree(logs.parents[1])
