import signal

import pytest
import requests

import csa_dist
from csa_dist.graph import read_info
from csa_dist.run.folder import RunFolder
from csa_dist.storage import Folder
from tests.cluster.client import finish
from tests.cluster.runs import SETTINGS, assert_same_run, job_id, submission, wait_for_step
from tests.cluster.s3 import SECRET

pytestmark = pytest.mark.ray


def test_a_job_on_two_hosts_and_s3_matches_a_local_run(cluster, reference, out, tmp_path):
    (tmp_path / "my recipe.yaml").write_text("\n".join(["extends: demo", *SETTINGS]).replace("=", ": "))
    command = ["submit", "--", "train", "my recipe.yaml", "cluster.workers=2", "--out", out]
    status, output = cluster.run(*command, cwd=tmp_path)

    assert status == 0 and "on 2 worker(s)" in output, output
    assert_same_run(out, reference)
    for host in cluster.workers:
        assert len(list(host.folder.glob("cache/fetched/[!.]*"))) == 1
    bearer = {"Authorization": f"Bearer {cluster.token}"}
    runs = requests.get(f"{cluster.address}/api/train/v2/runs/v1", headers=bearer, timeout=30).json()
    assert "FINISHED" in [run["status"] for run in runs["train_runs"]]  # as the dashboard shows it
    for text in (output, Folder.at(out).read("config.yaml").decode(), cluster.head.log.read_text()):
        assert cluster.token not in text and SECRET not in text


@pytest.mark.slow
def test_ctrl_c_detaches_and_a_stopped_job_resumes(cluster, reference, out):
    submitter = cluster.start(*submission(out))
    job = job_id(submitter)
    wait_for_step(submitter, out, 1)
    submitter.send_signal(signal.SIGINT)
    status, output = finish(submitter)
    assert status == 130 and "Detached" in output
    assert cluster.run("jobs", "status", job) == (0, "running\n")

    assert cluster.run("jobs", "stop", job) == (0, "stopped\n")
    assert cluster.run("jobs", "status", job) == (1, "stopped\n")
    assert cluster.run("jobs", "logs", "--follow", job)[0] == 1
    assert [job, "stopped"] in [line.split()[:2] for line in cluster.run("jobs", "list")[1].splitlines()]
    assert RunFolder(out).result() is None

    status, output = cluster.run(*submission(out, "checkpoint.every_seconds=300"))
    assert status == 0 and "Resuming from step" in output and "Watching" not in output, output
    assert_same_run(out, reference)


def test_patterns_and_several_tables_are_prepared_without_following(cluster):
    for part in range(3):
        rows = "".join(f"{node},{node % 5},{'ab'[node % 2]}\n" for node in range(20 * part, 20 * part + 20))
        (cluster.shared / f"nodes-{part}.csv").write_text(f"id,size,kind\n{rows}")
        (cluster.shared / f"edges-{part}.csv").write_text(f"src,dst\n{part},{part + 30}\n")
    patterns = [("nodes", "[01].csv"), ("nodes", "2.csv"), ("edges", "0.csv"), ("edges", "[12]*")]
    tables = [f"--{kind}=/srv/shared/{kind}-{pattern}" for kind, pattern in patterns]
    command = ["submit", "--no-follow", "--", "prepare", *tables, "--label=kind", "--out=/srv/shared/graph"]
    status, output = cluster.run(*command)
    assert status == 0, output
    status, output = cluster.run("jobs", "logs", "--follow", output.split()[-1])
    assert status == 0, output
    assert read_info(cluster.shared / "graph").num_nodes == 60

    status, output = cluster.run(*command, "--nodes=/srv/shared/more-*.csv")
    assert status == 2 and "cannot see /srv/shared/more-*.csv" in output
    status, output = cluster.run(*command, "--edges=edges.csv")
    assert status == 2 and "'edges.csv' is not on the cluster" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train demo --out /srv/cache/run", "cannot see /srv/cache/run"),
        ("train demo --out /var/run-1", "would be discarded"),
        ("train demo data.source=/srv/graph --out /srv/shared/run", "cannot see /srv/graph"),
        ("predict /srv/shared --out /srv/shared/run --attention /var/a.csv", "/var/a.csv would be discarded"),
        ("train demo --track mlflow --out /srv/shared/run", "Set MLFLOW_TRACKING_URI"),
        ("train demo cluster.workers=3 --out /srv/shared/run", "the cluster has 2 core"),
        ("train demo --out s3://bucket/graphs/run", "S3 refused PutObject on s3://bucket/graphs/run/"),
    ],
)
def test_what_cannot_work_there_is_refused_at_the_start(cluster, arguments, message):
    status, output = cluster.run("submit", "--no-follow", "--", *arguments.split())
    assert status == 2 and message in output and "Traceback" not in output, output
    assert not (cluster.shared / "run").exists()


def test_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", cluster.token)
    monkeypatch.setattr("csa_dist.commands.submit.__version__", "0.0.1")
    with pytest.raises(csa_dist.InputError, match=r"came from 0\.0\.1"):
        csa_dist.submit(["train", "demo", "--out", "/srv/shared/run"], cluster.address, follow=False)


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"RAY_AUTH_TOKEN": ""}, "needs a token"),
        ({"RAY_AUTH_TOKEN": "wrong"}, "refused the token"),
        ({"RAY_API_SERVER_ADDRESS": "http://192.0.2.254:8265"}, "Cannot reach"),
    ],
)
def test_a_failure_to_connect_gets_one_line(cluster, environment, message):
    status, output = cluster.run("submit", "--", "train", "demo", "--out", "/srv/shared/run", **environment)
    assert status == 2 and message in output and output.count("\n") == 1, output


def test_a_port_that_is_not_the_dashboard_gets_one_line(cluster):
    status, output = cluster.run("jobs", "list", "--address", f"{cluster.head.address}:6379")
    assert status == 2 and output.count("\n") == 1, output


@pytest.mark.slow
def test_cluster_address_trains_from_one_of_the_machines(cluster, reference):
    command = [
        "csa-dist",
        "train",
        "demo",
        *SETTINGS,
        "cluster.address=head:6379",
        "--out",
        "/srv/shared/direct",
    ]
    refused = cluster.head.run("env", "RAY_AUTH_TOKEN=wrong", *command)
    assert refused.returncode == 2 and refused.stderr.count("\n") == 1, refused.stderr
    done = cluster.head.run(*command, "cluster.workers=2")
    assert done.returncode == 0 and "on 2 worker(s)" in done.stdout, done.stderr
