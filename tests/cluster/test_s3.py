import os
import random
import subprocess
import sys
import time

import pytest

import csa_dist
from csa_dist import s3 as patient
from csa_dist.claim import claimed
from csa_dist.errors import InputError, RunError
from csa_dist.storage import Folder
from tests.cluster.proxy import CUT, spoiling
from tests.cluster.s3 import BUCKET, reaching


def test_two_runs_cannot_hold_one_folder(s3, out):
    folder = Folder.at(out)
    assert folder.create("once", b"first") and not folder.create("once", b"second")
    with claimed(folder), pytest.raises(InputError, match="Another run is writing"):
        claimed(folder)
    assert folder.names() == ["once"]


@pytest.mark.parametrize("environment", [{"AWS_SECRET_ACCESS_KEY": "wrong"}, {"AWS_ACCESS_KEY_ID": ""}])
def test_bad_credentials_get_one_line(s3, out, environment):
    command = [sys.executable, "-m", "csa_dist", "train", "demo", "--out", out]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1, done.stderr


def test_a_long_download_outlives_connections_that_break_far_apart(s3, out, tmp_path, monkeypatch):
    monkeypatch.setattr(patient, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(patient, "PIECE_BYTES", 1000)
    monkeypatch.setattr("csa_dist.threads.AT_ONCE", 1)
    content, reads = random.Random(0).randbytes(20_500), []
    Folder.at(out).write("large[1]", content)

    def every_third_read(method):
        reads.extend([method] * (method == "GET"))
        time.sleep(0.04)
        return CUT if method == "GET" and len(reads) % 3 == 0 else None

    with spoiling(s3, every_third_read):
        Folder.at(out).fs.get_file(Folder.at(out).file("large[1]"), str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == content
    assert len(reads) == 21 + 10  # each piece once, and each broken one again


def test_a_read_that_always_breaks_is_given_up(s3, out):
    Folder.at(out).write("file", b"content")
    with spoiling(s3, lambda _: CUT), pytest.raises(RunError, match="broke off 5 reads"):
        Folder.at(out).read("file")


@pytest.mark.parametrize("code", ["KMS.DisabledException", "ExpiredToken"])
def test_a_lasting_refusal_is_named_at_once(s3, out, code):
    requests = []
    with spoiling(s3, lambda method: requests.append(method) or (400, code)):
        with pytest.raises(OSError, match=f"refused PutObject on {out}/file .{code}: No"):
            Folder.at(out).write("file", b"content")
        with pytest.raises(OSError, match=r"refused HeadObject.*have expired"):
            Folder.at(out).has("file")
    assert requests.count("PUT") == 1


def test_a_busy_server_is_waited_for_but_not_for_ever(s3, out, monkeypatch):
    faults = [(503, "SlowDown"), (500, "InternalError")]
    with spoiling(s3, lambda _: faults.pop() if faults else None):
        Folder.at(out).write("file", b"content")
        assert Folder.at(out).read("file") == b"content" and not faults
        monkeypatch.setattr(patient, "PATIENCE_SECONDS", 0.5)
        faults += [(503, "SlowDown")] * 100
        with pytest.raises(RunError, match="S3 has not answered"):
            Folder.at(out).names()
    assert len(faults) == 98


def test_a_denied_delete_is_an_error_and_refuses_a_run_at_its_start(s3, out):
    Folder.at(out).write(".kept", b"content")
    with spoiling(s3, lambda method: (403, "AccessDenied") if method == "DELETE" else None):
        with pytest.raises(PermissionError, match="refused DeleteObject"):
            Folder.at(out).remove(".kept")
        with pytest.raises(InputError, match="refused DeleteObject"):
            csa_dist.train("demo", out=out)
    assert Folder.at(out).names() == [".kept"]


def test_a_policy_for_one_folder_is_enough(s3):
    out = f"{BUCKET}/runs/only"
    with reaching(os.environ["AWS_ENDPOINT_URL"], "one-run"):
        with pytest.raises(InputError, match="S3 refused"):
            csa_dist.train("demo", out=f"{out}-not")
        csa_dist.train("demo", ["train.epochs=1"], out=out)
        assert csa_dist.train("demo", ["train.epochs=3"], out=out).epochs == 3
        csa_dist.predict(out, out=f"{out}/predictions.parquet")
        assert Folder.at(out).fs.exists(out)
    assert Folder.at(out).has("predictions.parquet")
