"""Asking Slurm about nodes and jobs. `sacct` is never used, because many clusters keep no accounts."""

import getpass
import os
import re
import subprocess
from dataclasses import dataclass

from meetmix_assets.core.errors import MeetMixError

_SECONDS_TO_ANSWER = 120
_ENDED = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT", "TIMEOUT"),
)


class SlurmError(MeetMixError):
    """One of Slurm's commands failed."""


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str
    comment: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def changes_a_command(variable: str) -> bool:
    """Such a variable would override a line of a job's script, or hide a job from `squeue` and `scancel`."""
    return variable.startswith(("SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SINFO_"))


def users_defaults() -> dict[str, str]:
    """Return the options that the user's variables give. They apply where the study file is silent."""
    options = ("partition", "account", "qos", "constraint", "reservation", "wckey")
    return {option: value for option in options if (value := os.environ.get(f"SBATCH_{option.upper()}"))}


def slurm(*command: str) -> str:
    try:
        environment = {name: value for name, value in os.environ.items() if not changes_a_command(name)}
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=_SECONDS_TO_ANSWER, check=False, env=environment
        )
    except FileNotFoundError:
        raise SlurmError(
            f'executor.kind is "slurm", but {command[0]} is not on the PATH. Run MeetMix on the cluster\'s login node.'
        ) from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"Slurm's {command[0]} did not answer. Finished work is kept.") from None
    if result.returncode:
        raise SlurmError(f"Slurm's {command[0]} failed: {' '.join(result.stderr.split())}")
    return result.stdout


def jobs_named(name: str) -> list[QueuedJob]:
    """Return this user's jobs of that name. Slurm forgets a job a few minutes after it has ended."""
    options = ("--noheader", "--all", "--states=all", f"--user={getpass.getuser()}", f"--name={name}")
    lines = slurm("squeue", *options, "--format=%A|%T|%r|%k").splitlines()
    return [QueuedJob(*line.split("|", 3)) for line in lines]


def gpus_by_node(partition: str | None, gpu_type: str | None) -> list[int]:
    """Count the GPUs of each node in the partition, or else in the default one, which sinfo marks with a star."""
    chosen = [f"--partition={partition}"] if partition else []
    counts = {}
    for line in slurm("sinfo", "--noheader", "--Node", *chosen, "--format=%N|%P|%G").splitlines():
        node, nodes_partition, resources = line.split("|")
        if partition or nodes_partition.endswith("*"):
            found = re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)", resources)
            counts[node] = sum(int(count) for kind, count in found if gpu_type in (None, kind))
    return list(counts.values())
