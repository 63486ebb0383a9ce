"""Python run in a mount namespace of its own, where even the superuser meets read-only folders."""

import shutil
import subprocess
import sys

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]


def python_after(mounting, code, **options):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("Mount namespaces are not available")
    line = [*UNSHARE, "sh", "-ec", f'{mounting}\nexec "$0" -c "$1"', sys.executable, code]
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
