"""A real S3 server, SeaweedFS, on a host of its own."""

import json

from tests.cluster.hosts import has_listener

KEY, SECRET = "test-key", "test-secret-7c1e5b"
BUCKET = "s3://bucket"


def start_s3(network):
    """Returns its host, and the environment that reaches it."""
    host = network.add("s3")
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (host.folder / "home/s3.json").write_text(json.dumps({"identities": [identity]}))
    options = "-s3 -s3.config=/srv/home/s3.json -dir=/srv/home -master.volumeSizeLimitMB=1024 -volume.max=0"
    host.start("weed", "server", f"-ip={host.address}", "-master.telemetry=false", *options.split())
    return host, {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{host.address}:8333",
    }


def make_bucket(host):
    from csa_dist.storage import Folder

    host.wait_until(lambda: has_listener(host.address, 8333))
    bucket = Folder.at(BUCKET)
    bucket.fs.clear_instance_cache()  # it may remember an earlier server
    bucket = Folder.at(BUCKET)
    bucket.fs.mkdir(bucket.path)
    bucket.write("ready", b"yes")
