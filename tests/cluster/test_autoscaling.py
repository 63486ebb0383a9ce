"""A head alone, with Ray's own autoscaler and its fake provider, which starts nodes on the head's host."""

import json
import os
from contextlib import contextmanager

import pytest

from tests.cluster.client import Client
from tests.cluster.compose import ENTRYPOINT
from tests.cluster.runs import SETTINGS, assert_same_run

pytestmark = [pytest.mark.ray, pytest.mark.slow]
HEAD_ID = "f" * 51 + "00000"  # as the provider has it


@contextmanager
def autoscaling(network, version, resources):
    """From none to two nodes with those resources."""
    environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | {
        "RAY_AUTH_TOKEN": "token-of-the-test",
        "DASHBOARD_HOST": "0.0.0.0",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
        "RAY_enable_autoscaler_v2": str(version - 1),
    }
    head = network.add(f"head-{len(network.hosts)}", environment)
    worker = {"resources": resources | {"object_store_memory": 100 << 20}, "min_workers": 0, "max_workers": 2}
    config = {
        "cluster_name": "test",
        "provider": {
            "type": "external",  # under its own name, it needs a file that Ray's wheels lack
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": version == 2,
            "head_node_id": HEAD_ID,
            "gcs_address": f"{head.address}:6379",
        },
        "available_node_types": {
            "ray.head.default": {"resources": {}, "node_config": {}, "max_workers": 0},
            "worker": worker | {"node_config": {}},
        },
        "head_node_type": "ray.head.default",
        "max_workers": 2,
        "idle_timeout_minutes": 5,
        "upscaling_speed": 1,
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")},
        **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
        **{"cluster_synced_files": [], "file_mounts_sync_continuously": False},
    }
    (head.folder / "home/cluster.yaml").write_text(json.dumps(config))
    try:
        head.start(ENTRYPOINT, "head", "--autoscaling-config=/srv/home/cluster.yaml")
        head.wait_until(lambda: head.run(ENTRYPOINT, "health").returncode == 0)
        yield Client(head, environment["RAY_AUTH_TOKEN"])
    finally:
        head.kill()


@pytest.mark.parametrize(("version", "device"), [(2, "auto"), (1, "cpu")])
def test_it_grows_from_zero_and_refuses_what_can_never_fit(network, reference, out, version, device):
    command = ["--", "train", "demo", *SETTINGS, f"cluster.device={device}", "--out", out]
    with autoscaling(network, version, {"CPU": 1}) as cluster:
        status, output = cluster.run("submit", *command, "cluster.workers=2")
        assert status == 0 and "autoscaler for 2 CPU" in output and "on 2 worker(s)" in output, output
        assert_same_run(out, reference)

        status, output = cluster.run(
            "submit", "--no-follow", *command, "cluster.workers=3", "cluster.device=cpu"
        )
        assert status == 2 and "the cluster has 2 core" in output, output


def test_gpus_are_asked_for_by_default_and_unusable_ones_are_not_retried(network, reference, out):
    with autoscaling(network, 2, {"CPU": 2, "GPU": 2}) as cluster:
        status, output = cluster.run("submit", "--", "train", "demo", *SETTINGS, "--out", out)
    assert status == 2 and "autoscaler for 1 GPU" in output and "driver 580" in output, output
    assert "Restarting" not in output and "Traceback" not in output
