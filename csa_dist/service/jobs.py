"""A client of the Ray Jobs REST API. Ray's own has no time-outs, and takes a second to import."""

import hashlib
import io
import re
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

import requests

from csa_dist.errors import InputError, RunError, suggest

CONNECT_SECONDS = 4
FIRST_ANSWER_SECONDS = 5
ANSWER_SECONDS = 30
TOKEN_HELP = "set RAY_AUTH_TOKEN to the cluster's token, or RAY_AUTH_TOKEN_PATH to a file that holds it"


@dataclass(frozen=True)
class Job:
    id: str
    status: str
    """pending, running, succeeded, failed or stopped."""
    command: str
    started: datetime | None
    exit_status: int | None
    message: str

    @property
    def has_ended(self) -> bool:
        return self.status in ("succeeded", "failed", "stopped")


class UnreachableError(InputError):
    pass


class JobsClient:
    def __init__(self, address: str, token: str | None) -> None:
        """Connect, or explain in one line why not."""
        self.address, self._token = address, token
        try:
            reply = self._send("GET", "version", FIRST_ANSWER_SECONDS)
            if reply.status_code == 401 and self._token:  # a cluster without authentication refuses tokens
                self._token = None
                reply = self._send("GET", "version", FIRST_ANSWER_SECONDS)
            self._accept(reply).json()["ray_version"]
        except (ValueError, LookupError, TypeError, RunError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{self.address} is not a Ray dashboard, whose usual port is 8265.") from None

    def submit(
        self, job_id: str, entrypoint: Sequence[str], command: Sequence[str], files: Mapping[str, bytes]
    ) -> None:
        """Start `entrypoint` in a folder that holds `files`. Listings show it as `command`."""
        request = {
            "submission_id": job_id,
            "entrypoint": f"exec {shlex.join(entrypoint)}",
            "metadata": {"command": shlex.join(command)},
            "runtime_env": {"working_dir": self._upload(files)} if files else {},
        }
        self._accept(self._send("POST", "jobs/", json=request))

    def jobs(self) -> list[Job]:
        """The submitted jobs, oldest first."""
        entries = self._accept(self._send("GET", "jobs/")).json()
        entries.sort(key=lambda entry: entry["start_time"] or 0)
        return [_job(entry) for entry in entries if entry["submission_id"]]

    def job(self, job_id: str) -> Job:
        return _job(self._about("GET", job_id))

    def logs(self, job_id: str) -> str:
        log: str = self._about("GET", job_id, "/logs")["logs"]
        return re.sub(r"\A(.*\n)*?Running entrypoint for job .*\n", "", log)  # Ray's own preamble

    def stop(self, job_id: str) -> None:
        self._about("POST", job_id, "/stop")

    def _upload(self, files: Mapping[str, bytes]) -> str:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as package:
            for name, content in files.items():
                package.writestr(name, content)
        name = f"_ray_pkg_{hashlib.sha256(archive.getvalue()).hexdigest()[:16]}.zip"
        self._accept(self._send("PUT", f"packages/gcs/{name}", data=archive.getvalue()))
        return f"gcs://{name}"

    def _about(self, method: str, job_id: str, action: str = "") -> Any:
        reply = self._send(method, f"jobs/{quote(job_id.strip() or '-', safe='')}{action}")
        if reply.status_code == 404:
            nearest = suggest(job_id, [job.id for job in self.jobs()])
            raise InputError(f"There is no job '{job_id}' at {self.address}.{nearest}")
        return self._accept(reply).json()

    def _send(
        self, method: str, path: str, seconds: float = ANSWER_SECONDS, **body: Any
    ) -> requests.Response:
        try:
            return requests.request(
                method,
                f"{self.address}/api/{path}",
                auth=self._authorise,
                timeout=(CONNECT_SECONDS, seconds),
                allow_redirects=False,
                **body,
            )
        except requests.RequestException as error:
            kinds = {requests.Timeout: "it did not answer", requests.exceptions.SSLError: "TLS failed"}
            cause = next((text for kind, text in kinds.items() if isinstance(error, kind)), "no connection")
            raise UnreachableError(
                f"Cannot reach a Ray dashboard at {self.address} ({cause}). "
                "Start the cluster, or give --address."
            ) from None

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _accept(self, reply: requests.Response) -> requests.Response:
        if cause := {401: "needs a token", 403: "refused the token"}.get(reply.status_code):
            raise InputError(f"The cluster at {self.address} {cause}: {TOKEN_HELP}.")
        if reply.status_code != 200:
            last_line = reply.text.strip().rpartition("\n")[2]
            raise RunError(f"The cluster at {self.address} answered {reply.status_code}: {last_line:.300}")
        return reply


def _job(entry: Mapping[str, Any]) -> Job:
    return Job(
        id=entry["submission_id"],
        status=entry["status"].lower(),
        command=(entry["metadata"] or {}).get("command") or entry["entrypoint"],
        started=datetime.fromtimestamp(entry["start_time"] // 1000) if entry["start_time"] else None,
        exit_status=entry.get("driver_exit_code"),
        message=(entry["message"] or "").partition(", last available logs")[0].partition("\n")[0],
    )
