"""What `submit` refuses before it contacts anything. tests/cluster runs jobs for real."""

import socket

import pytest
import typer

import csa_dist
from csa_dist.cli.app import app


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
        ("predict /run --out /p.csv --attention a.csv", "'a.csv' would be discarded"),
        ("prepare --nodes /n --edges /e --text-model graph --out /g", "'graph' is not on the cluster"),
        ("train demo cluster.address=other:6379 --out /run", "Leave cluster.address out"),
        ("train demo data.source=cora cluster.address=auto --out /run", "Cannot reach a Ray dashboard"),
        ("prepare --nodes /n --edges /e --text-model maker/model --out /g", "Cannot reach a Ray dashboard"),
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


@pytest.mark.parametrize(
    "command", ["train demo", "compare demo", "tune quick demo", "prepare", "predict /run"]
)
def test_options_are_taken_for_paths_where_their_help_says_so_and_nowhere_else(command, nowhere):
    words = [*command.split(), "--out=/out"]
    with pytest.raises(csa_dist.InputError, match="Cannot reach"):
        csa_dist.submit(words, nowhere)
    for option in typer.main.get_command(app).commands[words[0]].params:
        if option.opts[0].startswith("--") and not option.is_flag:
            is_path = option.metavar in ("FILE", "DIR", "RUN", "GRAPH", "GRAPH_OR_RUN")
            with pytest.raises(csa_dist.InputError, match="absolute path" if is_path else "Cannot reach"):
                csa_dist.submit([*words, option.opts[0], "a/b" if is_path else "3"], nowhere)


def test_a_token_that_is_no_plain_line_is_refused_and_not_repeated(nowhere, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "hunter2\nmore")
    with pytest.raises(csa_dist.InputError, match="not one line") as refusal:
        csa_dist.jobs(nowhere)
    assert "hunter2" not in str(refusal.value)
