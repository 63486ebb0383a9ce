"""A real S3 server, SeaweedFS, on a host of its own."""

import json
import os
from contextlib import contextmanager
from unittest.mock import patch

from csa_dist.s3 import PatientS3
from tests.cluster.hosts import has_listener

SECRET = "test-secret-7c1e5b"
BUCKET = "s3://bucket"
RIGHTS = {  # by access key
    "admin": ["Admin"],
    "nodes": ["List:bucket", "Read:bucket/graphs/*", "Read:bucket/runs/*", "Write:bucket/runs/*"],
    "one-run": ["List:bucket", "Read:bucket/runs/only/*", "Write:bucket/runs/only/*"],
}


@contextmanager
def running_s3(network):
    """Gives its host, and sets this process's environment to reach it with every right."""
    host = network.add("s3", volumes={"/tmp": network.folder / "s3/sockets"})  # theirs have fixed names
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for key, actions in RIGHTS.items()
    ]
    (host.folder / "home/s3.json").write_text(json.dumps({"identities": identities}))
    options = "-s3 -s3.config=/srv/home/s3.json -dir=/srv/home -master.volumeSizeLimitMB=1024 -volume.max=0"
    host.start("weed", "server", f"-ip={host.address}", "-master.telemetry=false", *options.split())
    host.wait_until(lambda: has_listener(host.address, 8333))
    with reaching(f"http://{host.address}:8333", "admin"):
        PatientS3().mkdir("bucket")
        PatientS3().pipe_file("bucket/ready", b"yes")
        yield host


@contextmanager
def reaching(endpoint, key):
    variables = {
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    PatientS3.clear_instance_cache()  # each remembers its server and its key
    try:
        with patch.dict(os.environ, variables):
            yield
    finally:
        PatientS3.clear_instance_cache()
