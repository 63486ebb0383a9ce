"""`csa_dist.jobs`: the jobs of one cluster."""

from collections.abc import Callable

from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.service.jobs import Job, JobsClient

COMMAND_NOT_FOUND = 127


def jobs(address: str | None = None) -> "Jobs":
    """Connect to a cluster's dashboard: by default RAY_API_SERVER_ADDRESS, or else http://127.0.0.1:8265.

    The token comes from RAY_AUTH_TOKEN, the file at RAY_AUTH_TOKEN_PATH, or ~/.ray/auth_token.
    """
    return Jobs(JobsClient(address))


def _print(text: str) -> None:
    print(text, end="", flush=True)


class Jobs:
    def __init__(self, client: JobsClient) -> None:
        self.client = client

    def list(self) -> list[Job]:
        return self.client.jobs()

    def status(self, job_id: str) -> Job:
        return self.client.job(job_id)

    def logs(self, job_id: str) -> str:
        return self.client.logs(job_id)

    def stop(self, job_id: str) -> Job:
        """Stop a job and wait until it has ended."""
        self.client.stop(job_id)
        return self.client.follow(job_id, show=len)

    def follow(
        self,
        job_id: str,
        show: Callable[[str], object] = _print,
        until: Callable[[str], bool] = lambda log: False,
    ) -> Job:
        """Show the log until the job ends, and raise unless it succeeded. Ctrl-C leaves the job running."""
        try:
            job = self.client.follow(job_id, show, until)
        except KeyboardInterrupt:
            where = f"{job_id} --address {self.client.address}"
            console.print("\nDetached; the job goes on. To watch it or stop it:")
            console.print(f"  csa-dist jobs logs --follow {where}\n  csa-dist jobs stop {where}")
            raise
        if job.status == "stopped":
            raise RunError(f"Job {job.id} was stopped. Submit the same command again to resume it.")
        if job.status != "failed":
            return job
        if job.exit_status == COMMAND_NOT_FOUND:
            raise InputError(
                "csa-dist is not on the cluster's PATH. Install it on every node, and start Ray from the "
                "activated environment."
            )
        if job.exit_status == 2:
            cause = self.logs(job_id).rpartition("error: ")[2].strip()
            raise InputError(
                f"Job {job.id} was refused" + (", as above." if show is _print else f": {cause}")
            )
        raise RunError(f"Job {job.id} failed: {job.message}. Submit the same command again to resume it.")
