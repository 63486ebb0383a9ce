"""The image that buildah has made from docker/Dockerfile, on a minimal Debian."""

import pytest

from tests.cluster.hosts import needs

pytestmark = [pytest.mark.ray, pytest.mark.deployment, pytest.mark.timeout(1800)]


def test_the_cpu_image_trains_as_its_user_and_starts_a_head(boot, stock):
    needs("buildah")
    settings = {"CONTAINERS_STORAGE_CONF": str(stock / "storage.conf"), "BUILDAH_ISOLATION": "chroot"}
    host = boot("container", settings | {"TMPDIR": "/tmp"})
    container = host.output("buildah", "from", "--pull-never", "localhost/csa-dist:cpu").strip()
    inside = ["buildah", "run", container, "csa-dist-node"]
    try:
        assert host.output(*inside, "id", "-un") == "csa\n"
        assert "Numba shares torch's pool" in host.output(*inside, "sh", "-c", "csa-dist doctor 2>&1")
        trained = host.output(
            *inside, "csa-dist", "train", "demo", "cluster.workers=2", "--out=/srv/shared/demo"
        )
        assert "test accuracy" in trained and "on 2 worker(s)" in trained
        host.start(*inside, "head")
        host.wait_until(lambda: host.run(*inside, "health").returncode == 0)
    finally:
        host.reboot()
        host.output("buildah", "rm", container)
