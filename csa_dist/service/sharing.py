"""Checks that the machines of a cluster see the same files, before any work depends on it."""

import os
import uuid
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import ray

from csa_dist.errors import InputError
from csa_dist.service.nodes import ask_nodes
from csa_dist.storage import Folder

FIX = "Use a URL such as s3://bucket/name, or a folder that every node mounts at the same path."
ANSWER_SECONDS = 20
_passed: set[tuple[str, str, tuple[str, ...]]] = set()


def check_shared(out: str, inputs: Collection[str] = ()) -> None:
    """Raise InputError unless every node can read `inputs` and sees what the driver writes beside `out`."""
    target = Folder.at(out)
    question = (ray.get_runtime_context().get_job_id(), str(target), tuple(str(Folder.at(i)) for i in inputs))
    if question in _passed:
        return
    if _would_be_discarded(target):
        raise InputError(f"{out} would be discarded with its container or job. {FIX}")
    place = _nearest_place(target)
    probe = f".csa-dist-probe-{uuid.uuid4().hex}"
    try:
        place.write(probe, b"probe")
    except OSError as error:
        raise InputError(f"The cluster cannot write to {out}: {error.strerror or error}. {FIX}") from None
    try:
        wanted = {place.file(probe) if place.is_local else f"{place}/{probe}": out}
        wanted |= dict(zip(question[2], inputs, strict=True))
        for host, unseen in ask_nodes(partial(_unseen, list(wanted)), ANSWER_SECONDS).values():
            if unseen:
                raise InputError(f"The cluster's node {host} cannot see {wanted[unseen[0]]}. {FIX}")
    finally:
        with suppress(OSError):
            place.remove(probe)
    _passed.add(question)


def _nearest_place(target: Folder) -> Folder:
    """Where a probe can go without making a folder."""
    if not target.is_local:
        return Folder(target.fs, target.path.rpartition("/")[0] or target.path)
    path = Path(target.path)
    return Folder.at(next(folder for folder in (path, *path.parents) if folder.is_dir()))


def _would_be_discarded(target: Folder) -> bool:
    """Whether it lies in a job's working folder, or on no volume of a container."""
    path = Path(target.path).resolve()
    if not target.is_local or "runtime_resources" in path.parts:
        return target.is_local
    volumes = [mount.mountpoint for mount in psutil.disk_partitions(all=True)]
    is_on_volume = any(volume != "/" and path.is_relative_to(volume) for volume in volumes)
    return "CSA_DIST_CONTAINER" in os.environ and not is_on_volume


def _unseen(locations: list[str]) -> tuple[str, list[str]]:
    unseen = []
    for location in locations:
        found = Folder.at(location)
        with suppress(OSError):
            if found.fs.exists(found.path):
                continue
        unseen.append(location)
    return ray.util.get_node_ip_address(), unseen
