"""The Ray executor. It submits one Ray job for each partition, to a cluster whose nodes share the study's folder."""

import shlex
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobErrorType, JobStatus, JobSubmissionClient
from ray.util.state import list_nodes
from ray.util.state.exception import RayStateApiException
from requests import RequestException

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.executors.lease import WORKER_MODULE, Lease, leased
from meetmix_assets.study.settings import ExecutorSettings

_MAX_LOST_WORKERS = 3


class RayExecutor:
    def __init__(self, settings: ExecutorSettings) -> None:
        self._settings = settings

    def gpus_by_machine(self) -> list[int]:
        with self._reaching_the_cluster():
            nodes = list_nodes(self._settings.address, filters=[("state", "=", "ALIVE")], limit=10_000)
        return [int(node.resources_total.get("GPU", 0)) for node in nodes]

    def execute(self, order: Order) -> None:
        lost = 0
        while True:
            # Each job gets a new lease, so that a worker that Ray lost contact with exits before the next one starts.
            with leased(order) as lease, self._reaching_the_cluster():
                job = self._run_job(order, lease)
                lease.raise_what_was_reported()
            if job.status == JobStatus.SUCCEEDED:
                return
            if job.error_type == JobErrorType.JOB_SUPERVISOR_ACTOR_START_TIMEOUT:
                log.info(f"still waiting for {order.gpus} free GPUs on one node")  # Ray gives up after 15 minutes.
            elif job.error_type == JobErrorType.JOB_SUPERVISOR_ACTOR_DIED and lost + 1 < _MAX_LOST_WORKERS:
                lost += 1
                log.warning("the worker's node was lost; a new worker continues from the last checkpoint")
            else:
                raise MeetMixError(
                    f"The Ray job {job.submission_id} {job.status.lower()}; finished work is kept. Every node needs "
                    f"MeetMix in {self._python} (executor.python) and the study's folder at the same path. Ray says: "
                    f"{job.message}"
                )

    @property
    def _python(self) -> str:
        return self._settings.python or sys.executable

    def _run_job(self, order: Order, lease: Lease) -> JobDetails:
        client = JobSubmissionClient(self._settings.address)
        name = client.submit_job(
            submission_id=f"meetmix-{order.partition.asset}-{order.partition.key}-{uuid.uuid4().hex[:8]}",
            entrypoint=shlex.join([self._python, "-u", "-m", WORKER_MODULE, str(lease.folder)]),
            entrypoint_num_gpus=order.gpus or 0,
            entrypoint_num_cpus=1,  # Ray runs a job that requests no resources on the head node.
        )
        log.info(f"Ray's job {name} is submitted")
        try:
            while not (job := client.get_job_info(name)).status.is_terminal():
                time.sleep(1)
        except BaseException:
            with suppress(Exception):
                client.stop_job(name)
            raise
        with suppress(Exception):  # What libraries printed. It is gone if the node was lost.
            sys.stderr.write(client.get_job_logs(name))
        return job

    @contextmanager
    def _reaching_the_cluster(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise MeetMixError(
                f"The Ray cluster at {self._settings.address} needs its token. Put it in ~/.ray/auth_token, or name "
                "its file in RAY_AUTH_TOKEN_PATH. If the cluster has none, set RAY_AUTH_MODE=disabled."
            ) from None
        except (ConnectionError, RequestException, RayStateApiException) as error:
            raise MeetMixError(
                f"The Ray cluster at {self._settings.address} cannot be reached. Check that it is up, and that "
                "executor.address is its dashboard's address. Finished work is kept."
            ) from error


def create_executor(settings: ExecutorSettings) -> RayExecutor:
    return RayExecutor(settings)
