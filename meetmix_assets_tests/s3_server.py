"""A real S3 server on loopback. A test that uses it is marked `services`."""

import os
import shutil
import subprocess
import time
import uuid
from contextlib import suppress

import pytest
import requests

from meetmix_assets.core.object_storage import object_path
from meetmix_assets_tests.servers import free_port

KEY, SECRET = "made-up-key", "made-up-secret"


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    """Start MinIO, and point every S3 client of this process and its children at it. Yields the endpoint."""
    pytest.importorskip("s3fs", reason="the extra `storage` is not installed")
    if not shutil.which("minio"):
        pytest.skip("MinIO's server, minio, is not on the PATH")
    folder, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{free_port()}"
    server = subprocess.Popen(
        ["minio", "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"],
        env={
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
        },
        stdout=subprocess.DEVNULL,
    )
    try:
        _wait_until_ready(server, f"http://{address}/minio/health/cluster")
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
                patch.delenv(name)
            for name, value in {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            }.items():
                patch.setenv(name, value)
            yield f"http://{address}"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def bucket(s3_server):
    """The address of a new, empty bucket."""
    return new_bucket()


def new_bucket():
    address = f"s3://bucket-{uuid.uuid4().hex[:12]}"
    object_path(address).mkdir()
    return address


def _wait_until_ready(server, health):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if requests.get(health, timeout=30).ok:
                return
        time.sleep(0.1)
    pytest.fail("MinIO did not start")
