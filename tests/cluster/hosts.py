"""Machines made of Linux namespaces, on a network that has no route out."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from tests.waiting import wait_for

BRIDGE = "csa0"
SUBNET = "192.0.2"
LONG_TMPDIR = "/srv/scratch/of/a/scheduler/for/user-1000/job-123456789/step-0"
_numbers = count(2)


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def needs(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")


def is_isolated():
    """Whether this process has a network of its own to rewire, as under scripts/isolated."""
    return sys.platform == "linux" and os.geteuid() == 0 and set(psutil.net_if_addrs()) <= {"lo", BRIDGE}


def has_listener(address, port):
    with suppress(OSError), socket.create_connection((address, port), 1):
        return True
    return False


class Network:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.hosts = []

    def __enter__(self):
        ip(f"link add {BRIDGE} up address 02:00:00:00:00:01 type bridge")
        ip(f"address add {SUBNET}.1/24 dev {BRIDGE}")
        return self

    def __exit__(self, *_):
        for host in self.hosts:
            host.kill()
        ip(f"link delete {BRIDGE}")

    def add(self, name, environment=None, volumes=None, private=()):
        """Boot a host. `volumes` maps its paths to folders here. Its changes to `private` are its own."""
        self.hosts.append(Host(self, name, environment or {}, volumes or {}, private))
        for host in self.hosts:  # each knows itself as Debian's installer has it
            others = "".join(f"{other.address} {other.name}\n" for other in self.hosts if other is not host)
            (host.folder / "hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n{others}")
        return self.hosts[-1]


def _overlay(path):
    upper, work = f"/srv/.upper{path}", f"/srv/.work{path}"
    layers = f"lowerdir={path},upperdir={upper},workdir={work}"
    return (
        f"mkdir -p {upper} {work}; chmod --reference={path} {upper}; mount -t overlay -o {layers} own {path}"
    )


class Host:
    def __init__(self, network, name, environment, volumes, private):
        number = next(_numbers)
        self.name, self.address, self.cable = name, f"{SUBNET}.{number}", f"cable{number}"
        self.folder = network.folder / name
        self.log = self.folder / "log"
        volumes = {"/tmp/ray-0": self.folder / "ray"} | volumes  # where the entry point puts Ray's files
        volumes = {"/srv/home": self.folder / "home", LONG_TMPDIR: self.folder / "tmp"} | volumes
        for source in (self.folder, *volumes.values()):
            source.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": "/srv/home",
            "TMPDIR": LONG_TMPDIR,
            "AWS_EC2_METADATA_DISABLED": "true",
        } | environment
        (self.folder / "hosts").touch()
        boot = [
            f"hostname {name}",
            "mount -t tmpfs srv /srv",
            "mount -t tmpfs shm /dev/shm",
            *(_overlay(path) for path in private if path != "/tmp"),
            f"mount --bind {shlex.quote(str(self.folder))}/hosts /etc/hosts",
            "echo nameserver 127.0.0.1 >/srv/resolv.conf && mount --bind /srv/resolv.conf /etc/resolv.conf",
            *(
                f"mkdir -p {path} && mount --bind {shlex.quote(str(src))} {path}"
                for path, src in volumes.items()
            ),
            *(_overlay(path) for path in private if path == "/tmp"),  # last, as the volumes lie in it
            "echo booted",
            "while :; do sleep 3600 || :; done",  # a shell as process 1 reaps orphans
        ]
        namespaces = ["--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._machine = psutil.Popen(
            ["unshare", *namespaces, "sh", "-ec", "\n".join(boot)], stdout=subprocess.PIPE
        )
        with self._machine.stdout as output:
            assert output.readline() == b"booted\n"
        (self._init,) = self._machine.children()
        self._started = []
        ip(f"link add {self.cable} up master {BRIDGE} type veth peer name eth0 netns {self._init.pid}")
        wiring = f"ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up"
        self.run("sh", "-ec", wiring).check_returncode()

    def _inside(self, command):
        return ["nsenter", "-t", str(self._init.pid), "-n", "-u", "-p", "-m", *map(str, command)]

    def run(self, *command, seconds=180):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": seconds}
        return subprocess.run(self._inside(command), env=self.environment, **options)

    def output(self, *command):
        """Of a command that has to succeed, and may take long."""
        done = self.run(*command, seconds=1200)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def start(self, *command):
        with self.log.open("a") as log:
            self._started.append(
                psutil.Popen(
                    self._inside(command),
                    env=self.environment,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
        return self._started[-1]

    def processes(self, title):
        """Those whose command line holds `title`."""
        found = []
        for root in (self._init, *self._started):
            with suppress(psutil.Error):
                for process in root.children(recursive=True):
                    with suppress(psutil.Error):
                        if title in " ".join(process.cmdline()):
                            found.append(process)
        return found

    def reboot(self):
        """SIGKILL for all that was started. The host keeps its address and its files."""
        processes = [*self.processes(""), *self._started]
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=10)
        self._started = []

    def unplug(self):
        """Drop every packet in silence: the host's own link stays up."""
        ip(f"link set {self.cable} nomaster")

    def plug(self):
        ip(f"link set {self.cable} master {BRIDGE}")

    @property
    def is_up(self):
        return self._machine.poll() is None

    def kill(self):
        """SIGKILL for every process of the host."""
        if self.is_up:
            self._machine.kill()
            for process in (*self._started, self._machine):
                process.wait()
            psutil.wait_procs([self._init], timeout=10)

    def wait_until(self, condition):
        def holds():
            assert all(process.poll() is None for process in self._started), self.log.read_text()[-3000:]
            return condition()

        wait_for(holds, every=1)
