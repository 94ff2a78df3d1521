"""The Slurm executor. It submits one job for each partition, to nodes that share the study's folder."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import submitit

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import MEMORY_ADVICE
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import log
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.executors.lease import leased
from meetmix_assets.engine.executors.slurm_commands import (
    QueuedJob,
    SlurmError,
    changes_a_command,
    gpus_by_node,
    jobs_named,
    slurm,
    users_defaults,
)
from meetmix_assets.engine.executors.slurm_start import INSTRUCTIONS, start_worker
from meetmix_assets.store.files import write_json
from meetmix_assets.study.settings import ExecutorSettings

_INTERRUPTED = {"TIMEOUT": "ran out of time", "PREEMPTED": "was preempted", "NODE_FAIL": "lost its node"}
_MOST_JOBS, _MOST_TIMEOUTS_WITHOUT_PROGRESS = 50, 2
_MOST_SECONDS_BETWEEN_POLLS, _MOST_SECONDS_UNREACHABLE = 20, 1800
_SECONDS_OF_WARNING = 180


class SlurmExecutor:
    def __init__(self, settings: ExecutorSettings) -> None:
        self._settings = settings

    def gpus_by_machine(self) -> list[int]:
        """This also has Slurm check the partition, the account and the limits, without submitting anything."""
        gpus = gpus_by_node(self._resources(0).get("partition"), self._settings.gpu_type)
        asked = (f"--{key.replace('_', '-')}={value}" for key, value in self._resources(int(any(gpus))).items())
        try:
            slurm("sbatch", "--test-only", *asked, "--wrap=true")
        except SlurmError as error:
            raise SlurmError(f"{error} Check the keys under [executor].") from None
        return gpus

    def execute(self, order: Order) -> None:
        job, stalled = _PartitionsJob(order, self._resources(order.gpus or 0), self._settings), 0
        for _ in range(_MOST_JOBS):
            before = _last_saved(order)
            state, was_adopted = job.run()
            if state == "COMPLETED" or order.output():
                return
            if state == "TIMEOUT":
                stalled = stalled + 1 if _last_saved(order) == before else 0
            if stalled == _MOST_TIMEOUTS_WITHOUT_PROGRESS:
                raise MeetMixError(
                    f"{stalled} jobs in a row ran out of time and saved nothing. Raise executor.time_limit."
                )
            if state in _INTERRUPTED:
                log.warning(f"Slurm's job {job.id} {_INTERRUPTED[state]}; a new job continues from the last checkpoint")
            elif not (was_adopted and state == "FAILED"):  # It may have started before it could see this run's lease.
                raise MeetMixError(job.explain(state))
        raise MeetMixError(f"{_MOST_JOBS} jobs were interrupted. Raise executor.time_limit; finished work is kept.")

    def _resources(self, gpus: int) -> dict[str, Any]:
        settings = self._settings
        stated = settings.model_dump(include={"partition", "account", "qos", "constraint"}, exclude_none=True)
        memory = {"mem": f"{settings.memory_gb}G"} if settings.memory_gb else {}
        gres = {"gres": ":".join(filter(None, ["gpu", settings.gpu_type, str(gpus)]))} if gpus else {}
        return users_defaults() | stated | memory | gres | {"time": settings.time_limit, "cpus_per_task": settings.cpus}


class _PartitionsJob:
    """A partition's job always has the same name, so that a restarted run finds the one that a killed run left."""

    def __init__(self, order: Order, resources: dict[str, Any], settings: ExecutorSettings) -> None:
        root = order.workspace.folder.root
        self._order, self._resources, self._settings = order, resources, settings
        self._name = f"meetmix.{order.name}.{short(digest(str(root.resolve())))}"
        self._comment = short(digest([resources, settings.setup, settings.python or sys.executable]))
        self._folder = order.workspace.folder.slurm / order.name
        self.id = ""

    def run(self) -> tuple[str, bool]:
        """Return the state in which one job ended, and whether an earlier run had submitted it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with leased(self._order) as lease:
            try:
                waiting = self._left_in_the_queue()
                write_json(self._folder / INSTRUCTIONS, str(lease.folder))
                self.id = waiting or self._submit()
                log.info(
                    f"Slurm's job {self.id} " + ("is still in the queue, and is used" if waiting else "is submitted")
                )
                state = self._wait()
            except BaseException:
                with suppress(SlurmError):
                    slurm("scancel", f"--name={self._name}", f"--user={os.getuid()}")
                raise
            if state not in _INTERRUPTED:  # A worker may report the death of vLLM just before its own.
                lease.raise_what_was_reported()
        return state, bool(waiting)

    def explain(self, state: str) -> str:
        if state == "CANCELLED":
            return f"Slurm's job {self.id} was cancelled. Run again to continue from the last checkpoint."
        if state == "OUT_OF_MEMORY":
            return f"Slurm's job {self.id} ran out of memory. Raise executor.memory_gb. {MEMORY_ADVICE}"
        last_lines = self._log.read_text(errors="replace").splitlines()[-5:] if self._log.exists() else ["(no log)"]
        return (
            f"Slurm's job {self.id} ended as {state}; finished work is kept. Every node needs MeetMix in "
            f"{self._settings.python or sys.executable} (executor.python), enough memory (executor.memory_gb), and "
            f"the study's folder at the same path. The end of {self._log}:\n  " + "\n  ".join(last_lines)
        )

    @property
    def _log(self) -> Path:
        return self._folder / f"{self.id}_0_log.out"

    def _left_in_the_queue(self) -> str | None:
        """Keep a job that still waits, with its place in the queue. Any other has lost its run, and is ended first."""
        alive = [job for job in jobs_named(self._name) if not job.has_ended]
        kept = next((job for job in alive if job.state == "PENDING" and job.comment == self._comment), None)
        for job in (job for job in alive if job is not kept):
            with suppress(SlurmError):  # It may have ended meanwhile.
                slurm("scancel", job.id)
            self.id = job.id
            self._wait(show_log=False)
        return kept.id if kept else None

    def _submit(self) -> str:
        settings = self._settings
        slurm("sinfo", "--version")  # This explains a machine without Slurm, which submitit would not.
        executor = submitit.SlurmExecutor(self._folder, python=shlex.quote(settings.python or sys.executable))
        resources = dict(self._resources)
        reservation = {"reservation": resources.pop("reservation")} if "reservation" in resources else {}
        executor.update_parameters(
            **{"wckey": None} | resources,
            job_name=self._name,
            comment=self._comment,
            setup=list(settings.setup),
            stderr_to_stdout=True,
            # Newer versions of srun do not take the CPUs from sbatch, and on a whole node it would start many tasks.
            srun_args=["--ntasks=1", f"--cpus-per-task={settings.cpus}"],
            signal_delay_s=min(_SECONDS_OF_WARNING, settings.time_limit * 15),
            additional_parameters={"no-requeue": True, **reservation},  # This run submits it again, under a new lease.
        )
        try:
            with _environment_for_a_job(self._order):
                return str(executor.submit(start_worker, str(self._folder)).job_id)
        except submitit.core.utils.FailedJobError as error:
            raise MeetMixError(f"Slurm refused the job: {error} Check the keys under [executor].") from None

    def _wait(self, show_log: bool = True) -> str:
        started = reached = time.monotonic()
        shown, last = 0, None
        while True:
            try:
                found = (job for job in jobs_named(self._name) if job.id == self.id)
                job, reached = next(found, QueuedJob(self.id, "UNKNOWN", "", "")), time.monotonic()
            except SlurmError:  # The job goes on while Slurm's controller restarts.
                if time.monotonic() - reached > _MOST_SECONDS_UNREACHABLE:
                    raise
                job = last or QueuedJob(self.id, "PENDING", "None", "")
            if job.state == "PENDING" and job.reason != "None" and job != last:
                log.info(f"Slurm's job {self.id} is waiting ({job.reason})")
            shown, last = self._show_log(shown) if show_log else 0, job
            if job.has_ended or job.state == "UNKNOWN":
                return job.state
            time.sleep(min(_MOST_SECONDS_BETWEEN_POLLS, 1 + (time.monotonic() - started) / 30))

    def _show_log(self, start: int) -> int:
        with suppress(FileNotFoundError), self._log.open("rb") as file:
            file.seek(start)
            text = file.read()
            sys.stderr.write(text.decode(errors="replace"))
            return start + len(text)
        return start


def create_executor(settings: ExecutorSettings) -> SlurmExecutor:
    return SlurmExecutor(settings)


def _last_saved(order: Order) -> float:
    """Return when the partition last saved a checkpoint or, if it calls a model, when an answer was last cached."""
    workspace = order.workspace
    files = [scratch / "checkpoint.pt" for scratch in workspace.outputs.scratch_folders(order.partition)]
    if STEPS[order.partition.asset].needs(workspace, order.partition.key).uses_engine:
        files += workspace.folder.answers.glob("*.sqlite")
    return max((file.stat().st_mtime for file in files if file.exists()), default=0)


@contextmanager
def _environment_for_a_job(order: Order) -> Iterator[None]:
    """Slurm gives a job this process's environment, with HF_TOKEN. No job needs the key of an API.

    If the run is itself a Slurm job, the variables that describe it would mislead the new job's srun.
    """
    keys = {model.key_variable for model in order.workspace.study.models.values() if model.engine == "openai"}
    describes_this_job = re.compile(r"SLURMD?_(?!CONF|CLUSTERS$)" if "SLURM_JOB_ID" in os.environ else "(?!)")
    names = [name for name in os.environ if name in keys - {"HF_TOKEN"} or describes_this_job.match(name)]
    hidden = {name: os.environ.pop(name) for name in {*names, *filter(changes_a_command, os.environ)}}
    try:
        yield
    finally:
        os.environ.update(hidden)
