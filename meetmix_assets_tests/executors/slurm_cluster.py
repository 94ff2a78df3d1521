"""A one-node Slurm with two declared GPUs, in namespaces of its own: it has only loopback, and ends as a whole."""

import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager

import psutil

from meetmix_assets_tests.studies import eventually

_NAMESPACES = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
_CLIENTS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue")

_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=200000 Gres=gpu:2
PartitionName=gpu Nodes=ALL Default=YES State=UP
PartitionName=urgent Nodes=ALL PriorityTier=9 State=UP
"""
_START = """
ip link set lo up && ip addr add 127.0.0.2/8 dev lo
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munge.pid --log-file=munge.log \
  --seed-file=munge.seed
slurmctld && slurmd
read until_the_test_ends
"""


def can_start_slurm():
    programs = ("slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter")
    return all(map(shutil.which, programs)) and os.getuid() == 0 and not subprocess.call([*_NAMESPACES, "true"])


@contextmanager
def slurm_cluster(home):
    """Yields the environment in which Slurm's commands reach the cluster, and the process that the jobs run under."""
    host = socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(_SETTINGS.format(host=host, home=home))
    (home / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    (home / "munge.key").write_bytes(secrets.token_bytes(64))
    (home / "munge.key").chmod(0o600)
    for folder in ("state", "spool", "bin"):
        (home / folder).mkdir()
    variables = {"SLURM_CONF": str(home / "slurm.conf"), "PATH": f"{home}/bin:{os.environ['PATH']}"}
    command, environment = [*_NAMESPACES, "sh", "-c", _START], os.environ | variables
    with subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.PIPE) as cluster:
        try:
            own_network = os.readlink("/proc/self/ns/net")  # noqa: PTH115
            assert eventually(lambda: os.readlink(f"/proc/{cluster.pid}/ns/net") != own_network, 10)  # noqa: PTH115
            for name in _CLIENTS:
                enter = f'#!/bin/sh\nexec nsenter --target={cluster.pid} --net {shutil.which(name)} "$@"\n'
                (home / "bin" / name).write_text(enter)
                (home / "bin" / name).chmod(0o755)
            assert eventually(
                lambda: b"idle" in subprocess.run("sinfo", env=environment, capture_output=True).stdout, 60
            )
            yield variables, psutil.Process(cluster.pid)
        finally:
            cluster.kill()
