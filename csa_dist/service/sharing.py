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


def check_shared(out: str, is_file: bool, inputs: Collection[str] = ()) -> None:
    """Raise InputError unless every node can read `inputs` and sees what the driver writes at `out`."""
    target = Folder.at(out)
    if _would_be_discarded(target):
        raise InputError(f"{out} would be discarded with its container or job. {FIX}")
    place, probe = target, f".csa-dist-probe-{uuid.uuid4().hex}"
    if target.is_local:  # where no folder has to be made
        place = Folder.at(next(at for at in (Path(target.path), *Path(target.path).parents) if at.is_dir()))
    elif is_file:  # under its own name, since a policy may allow nothing else
        parent, _, name = target.path.rpartition("/")
        place, probe = Folder(target.fs, parent), name + probe
    wanted = {str(place / probe): out} | {str(Folder.at(location)): location for location in inputs}
    try:
        place.write(probe, b"probe")
        try:
            answers = ask_nodes(partial(_unseen, list(wanted)), seconds=20)
        finally:
            place.remove(probe)
    except OSError as error:
        raise InputError(f"The cluster cannot write to {out}: {error.strerror or error}. {FIX}") from None
    for host, unseen in answers.values():
        if unseen:
            raise InputError(f"The cluster's node {host} cannot see {wanted[unseen[0]]}. {FIX}")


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
