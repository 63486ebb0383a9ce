"""What `submit` refuses before it contacts anything. tests/cluster runs jobs for real."""

import socket

import pytest

import csa_dist


@pytest.fixture
def nowhere():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian demo --out /run", "Did you mean 'train'"),
        ("train demo", "Missing option '--out'"),
        ("train demo train.epoch=3 --out /run", "Did you mean 'train.epochs'"),
        ("train --out runs/a demo", "would be discarded"),
        ("train demo --out=memory://a", "would be discarded"),
        ("train demo data.source=graph --out /run", "'graph' is not on the cluster"),
        ("train demo data.root=~/data --out /run", "is not on the cluster"),
        ("prepare --nodes n.csv --edges /e.csv --label y --out /g", "'n.csv' is not on the cluster"),
        ("train demo --out s3://key:hunter2@bucket/run", "holds a password"),
        ("train secret.yaml --out /run", "holds a password"),
        ("train demo data.source=cora --out /run", "Cannot reach a Ray dashboard"),
    ],
)
def test_refusals(command, message, nowhere, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graph").mkdir()
    (tmp_path / "cora").mkdir()
    (tmp_path / "secret.yaml").write_text("data.source: s3://key:hunter2@bucket/graph")
    with pytest.raises(csa_dist.InputError, match=message) as refusal:
        csa_dist.submit(command.split(), nowhere)
    assert "hunter2" not in str(refusal.value)


def test_a_token_that_is_no_plain_line_is_refused_and_not_repeated(nowhere, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "hunter2\nmore")
    with pytest.raises(csa_dist.InputError, match="not one line") as refusal:
        csa_dist.jobs(nowhere)
    assert "hunter2" not in str(refusal.value)
