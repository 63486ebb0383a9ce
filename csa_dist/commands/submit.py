"""Submitting a job, and its other half, which checks the job on the cluster before it runs."""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from csa_dist.commands.jobs import jobs
from csa_dist.config import load_config, read_yaml
from csa_dist.config.schema import ClusterConfig
from csa_dist.console import console
from csa_dist.errors import InputError
from csa_dist.service.jobs import Job
from csa_dist.storage import Folder, refuse_secrets
from csa_dist.version import __version__

UPLOADED = ("recipe", "space")
NAME_OR_PATH = ("source", "data.source", "graph")
OUTPUTS = ("out", "attention")
INPUTS = ("root", "data.root", "run", "nodes", "edges", "splits", "like", "text_model", *NAME_OR_PATH)
READ_BY_WORKERS = ("data.source", "graph")
ACCEPTED = "The cluster accepted the job."


class CommandLine(NamedTuple):
    words: list[str]
    parameters: dict[str, Any]  # by name


def submit_job(line: CommandLine, address: str | None, follow: bool) -> Job:
    command, parameters = line.words, _parameters(line)
    for name, location in _locations(parameters):
        _refuse_relative(name, location)
    if _cluster(parameters).address not in (None, "auto"):
        raise InputError(
            "A job runs on the cluster that it is submitted to, which --address names. "
            "Leave cluster.address out, or add cluster.address=null."
        )
    uploads = _uploads(parameters)
    cluster = jobs(address)
    job_id = f"{command[0]}-{secrets.token_hex(4)}"
    arguments = _with_uploads(command, uploads)
    files = {uploaded: Path(local).read_bytes() for local, uploaded in uploads.items()}
    entrypoint = ["csa-dist", "run-job", "--client", __version__, "--", *arguments]
    cluster.client.submit(job_id, entrypoint, command, files)
    console.print(f"Submitted {job_id} to {cluster.client.address}")
    if follow:
        return cluster.follow(job_id)
    return cluster.follow(job_id, show=len, until=lambda log: ACCEPTED in log)


@contextmanager
def accepted(line: CommandLine, client_version: str) -> Iterator[None]:
    """On the cluster: refuse a job that cannot work there, and otherwise stay connected while it runs."""
    if client_version != __version__:
        raise InputError(
            f"The cluster runs csa-dist {__version__}, and the job came from {client_version}. "
            "Install the same version on both."
        )
    from csa_dist.service.capacity import plan_workers  # these are slow to import
    from csa_dist.service.launch import Launcher
    from csa_dist.service.sharing import check_shared

    name, parameters = line.words[0], _parameters(line)
    inputs = [(key, location) for key, location in _locations(parameters) if key in INPUTS]
    for key, location in inputs:
        if not key.endswith("root") and not _exists(location):
            raise InputError(f"The cluster's head cannot see {location}. Copy it to shared storage.")
    if parameters.get("track") == "mlflow" and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise InputError(
            "--track mlflow would write into the job's working folder. Set MLFLOW_TRACKING_URI on the "
            "cluster's head: a job does not get your own environment."
        )
    cluster = _cluster(parameters)
    with Launcher(cluster) as launcher:
        launcher.connect()
        if name != "prepare":  # which needs no worker
            plan_workers(cluster, *launcher.machines())
        graphs = [location for key, location in inputs if key in READ_BY_WORKERS]
        for output in filter(None, map(parameters.get, OUTPUTS)):
            check_shared(output, name == "predict", graphs)
        console.print(ACCEPTED)
        yield


def _exists(location: str) -> bool:
    """A table may be a pattern of files, or a workbook's `#sheet`."""
    places = [Folder.at(text) for text in dict.fromkeys([location, location.rpartition("#")[0] or location])]
    try:
        return any(place.fs.exists(place.path) or place.fs.glob(place.path) for place in places)
    except OSError as error:
        raise InputError(f"The cluster's head cannot read {location}: {error.strerror or error}.") from None


def _cluster(parameters: Mapping[str, Any]) -> ClusterConfig:
    return load_config(parameters.get("recipe", {}), parameters.get("overrides") or ()).cluster


def _parameters(line: CommandLine) -> dict[str, Any]:
    """With the recipe's paths, and without what only has the name of a path."""
    parameters = dict(line.parameters)
    if line.words[0] == "compare":
        del parameters["splits"]  # a count
    if (model := parameters.get("text_model")) and not (Path(model).is_dir() or model[0] in "/.~"):
        del parameters["text_model"]  # a name on the hub
    if "recipe" in parameters:
        config = load_config(parameters["recipe"], parameters.get("overrides") or ())
        parameters |= {"data.source": config.data.source, "data.root": config.data.root}
    return parameters


def _locations(parameters: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The parameters that are paths or URLs. A data set's name is neither."""
    for name in (*OUTPUTS, *INPUTS):
        value = parameters.get(name) or ()
        for location in map(str, value if isinstance(value, list | tuple) else [value]):
            if name not in NAME_OR_PATH or "/" in location or not _is_data_set(location):
                yield name, location


def _is_data_set(name: str) -> bool:
    if not Path(name).exists():
        return True
    from csa_dist.graph.datasets.catalogue import data_set_name  # slow to import

    return data_set_name(name) is not None


def _refuse_relative(name: str, location: str) -> None:
    scheme, is_url, _ = location.partition("://")
    if (is_url and scheme != "memory") or location.startswith("/"):
        return
    fate = "would be discarded with the job's working folder" if name in OUTPUTS else "is not on the cluster"
    raise InputError(
        f"'{location}' {fate}. Give {name} as a URL such as s3://bucket/name, or as an absolute path "
        "that every node mounts."
    )


def _uploads(parameters: Mapping[str, Any]) -> dict[str, str]:
    """The local files to send, and their names in the job's folder."""
    local = {name: str(parameters[name]) for name in UPLOADED if Path(parameters.get(name) or "").is_file()}
    for path in local.values():
        read_yaml(path)  # refuses what is too large, or no YAML
        for line in Path(path).read_text(errors="replace").splitlines():
            refuse_secrets(line)
    return {path: f"{name}/{Path(path).name}" for name, path in local.items()}


def _with_uploads(command: Sequence[str], uploads: Mapping[str, str]) -> list[str]:
    return [command[0], *(uploads.get(argument, argument) for argument in command[1:])]
