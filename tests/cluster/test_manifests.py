"""What can be checked of the deployment files without Docker, Kubernetes or Slurm."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from csa_dist.cli._submitting import parse
from csa_dist.config import load_config
from tests.cluster.compose import DOCKER, resolved_compose

CLUSTER = Path(__file__).parents[2] / "cluster"

# The fields in use, each as KubeRay's ray-operator/apis/ray/v1/*_types.go spells it.
JOB_FIELDS = {
    "entrypoint",
    "backoffLimit",
    "shutdownAfterJobFinishes",
    "ttlSecondsAfterFinished",
    "rayClusterSpec",
}
CLUSTER_FIELDS = {
    "rayVersion",
    "authOptions",
    "enableInTreeAutoscaling",
    "autoscalerOptions",
    "headGroupSpec",
    "workerGroupSpecs",
}
HEAD_FIELDS = {"serviceType", "rayStartParams", "template"}
WORKER_FIELDS = {"groupName", "replicas", "minReplicas", "maxReplicas", "rayStartParams", "template"}


def read(name):
    return yaml.safe_load((CLUSTER / name).read_text())


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
@pytest.mark.parametrize("overrides", [(), ("compose.gpu.yaml",)])
def test_compose_builds_a_real_stage_and_publishes_on_loopback_alone(overrides):
    services = resolved_compose(*overrides)["services"]
    build = services["head"]["build"]
    assert f" AS {build['target']}\n" in Path(build["context"], build["dockerfile"]).read_text()
    assert {service["image"] for service in services.values()} == {f"csa-dist:{build['target']}"}
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == [
        "127.0.0.1"
    ]


def test_kuberay_manifests():
    from ray.scripts.scripts import start

    options = {name.removeprefix("--") for option in start.params for name in option.opts}
    job = read("kuberay/rayjob.yaml")["spec"]
    assert job.keys() <= JOB_FIELDS
    for spec in (read("kuberay/raycluster.yaml")["spec"], job["rayClusterSpec"]):
        head, (workers,) = spec["headGroupSpec"], spec["workerGroupSpecs"]
        assert (
            spec.keys() <= CLUSTER_FIELDS and head.keys() <= HEAD_FIELDS and workers.keys() <= WORKER_FIELDS
        )
        assert spec["authOptions"] == {"mode": "token"}
        assert set(re.findall("ARG RAY=(.*)", (DOCKER / "Dockerfile").read_text())) == {spec["rayVersion"]}
        for group in (head, workers):
            assert group["rayStartParams"].keys() <= options
            pod = group["template"]["spec"]
            mounted = {mount["name"] for mount in pod["containers"][0]["volumeMounts"]}
            assert mounted == {volume["name"] for volume in pod["volumes"]}
    _, name, *arguments = shlex.split(job["entrypoint"])
    parameters = parse([name, *arguments]).parameters
    assert load_config(parameters["recipe"], parameters["overrides"]).cluster.workers == 8


def test_the_launcher_file_fits_rays_schema():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(read("machines.yaml"))
    validate_config(config)
    assert config["max_workers"] == len(config["provider"]["worker_ips"])


@pytest.mark.parametrize(
    "script", [CLUSTER / "slurm.sh", DOCKER / "entrypoint.sh"], ids=lambda path: path.name
)
def test_scripts_parse(script):
    assert subprocess.run(["bash", "-n", script]).returncode == 0
