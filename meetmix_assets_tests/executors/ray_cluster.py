"""A two-node Ray cluster in namespaces of its own: it can reach only loopback, and ends with its first process."""

import fcntl
import os
import secrets
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout

_NAMESPACES = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def can_isolate():
    try:
        return subprocess.run([*_NAMESPACES, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


@contextmanager
def ray_cluster(home, **settings):
    """Yields the words that put a command inside the cluster's network."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    (token := home / "token").write_text(secrets.token_hex())
    environment = os.environ | {
        "RAY_AUTH_TOKEN_PATH": str(token),
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        **settings,
    }
    command = [*_NAMESPACES, sys.executable, __file__]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        try:
            assert cluster.stdout.readline() == b"up\n"
            enter = ["nsenter", f"--target={cluster.pid}", "--user", "--net", "--preserve-credentials"]
            yield [*enter, "env", f"RAY_AUTH_TOKEN_PATH={token}"]
        finally:
            cluster.kill()


def _serve():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    set_flags, up = 0x8914, 0x1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))
    # Not `ray start`, which joins no second node while Ray is held to loopback.
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    head = {"include_dashboard": True, "dashboard_host": "127.0.0.1"}
    with redirect_stdout(sys.stderr):
        for device, role in enumerate([head, {"dashboard_agent_listen_port": 52366}]):
            os.environ["CUDA_VISIBLE_DEVICES"] = str(device)
            cluster.add_node(node_ip_address="127.0.0.1", num_cpus=1, num_gpus=1, **role)
    print("up", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve()
