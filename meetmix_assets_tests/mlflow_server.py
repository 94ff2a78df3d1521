"""MLflow's real server on loopback. The tests read it through its REST API, so they never import MLflow."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec

import pytest
import requests

from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import eventually

NO_CALLS_OUT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


class MlflowServer:
    def __init__(self, address):
        self.address = address

    def is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.address}/health", timeout=60).ok

    def get(self, path, **parameters):
        return requests.get(f"{self.address}/api/2.0/mlflow/{path}", parameters, timeout=60).json()

    def post(self, path, **body):
        return requests.post(f"{self.address}/api/2.0/mlflow/{path}", json=body, timeout=60).json()

    def runs(self, name):
        if not (experiment := self.get("experiments/get-by-name", experiment_name=name).get("experiment")):
            return []
        found = self.post("runs/search", experiment_ids=[experiment["experiment_id"]]).get("runs", [])
        return [
            run["info"] | {part: {e["key"]: e["value"] for e in run["data"].get(part, [])} for part in PARTS}
            for run in found
        ]

    def history(self, run, metric):
        found = self.get("metrics/get-history", run_id=run["run_id"], metric_key=metric, max_results=10_000)
        return sorted((point["step"], point["value"]) for point in found.get("metrics", []))


PARTS = ("params", "metrics", "tags")


@contextmanager
def mlflow_server(folder):
    if not all(map(find_spec, ("mlflow", "flask"))):
        pytest.skip("MLflow's server is not installed: `make test-services` installs it")
    port = free_port()
    options = [f"--port={port}", "--workers=1", f"--backend-store-uri=sqlite:///{folder}/mlflow.db"]
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", *options]
    with subprocess.Popen(command, cwd=folder, env=os.environ | NO_CALLS_OUT, start_new_session=True) as process:
        try:
            server = MlflowServer(f"http://127.0.0.1:{port}")
            assert eventually(lambda: process.poll() is not None or server.is_up())
            assert process.poll() is None
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
