"""A PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from meetmix_assets_tests.servers import free_port


@contextmanager
def postgres():
    """Yields its address."""
    pytest.importorskip("dagster_postgres", reason="`make test-services` installs dagster-postgres")
    initdb = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    control, port = Path(initdb).resolve().with_name("pg_ctl"), free_port()
    user = "postgres" if os.getuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(initdb, "--auth=trust", "--username=dagster", "--no-sync", "--encoding=UTF8", "data")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        run(control, "start", "--wait", "--pgdata=data", "--log=log", "-o", options)
        try:
            yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"
        finally:
            run(control, "stop", "--mode=immediate", "--pgdata=data")
