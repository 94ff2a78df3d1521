"""`meetmix ui` on a free port of loopback, and its GraphQL API."""

import json
import subprocess
import sys
from contextlib import contextmanager

from meetmix_assets_tests.studies import MEETMIX, eventually

_POST = """
import sys, urllib.request as web
request = web.Request(sys.argv[1], sys.argv[2].encode(), {"Content-Type": "application/json"})
print(web.build_opener(web.ProxyHandler({})).open(request, timeout=120).read().decode())
"""


class Ui:
    def __init__(self, study, port, process):
        self.study, self.process, self.address = study, process, f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        """Returns None while the server is not up. It asks from a new process, which can enter a cluster's network."""
        prefix, body = self.study.command[: -len(MEETMIX)], json.dumps({"query": query, "variables": variables})
        command = [*prefix, sys.executable, "-I", "-c", _POST, f"{self.address}/graphql", body]
        answer = subprocess.run(command, capture_output=True, text=True)
        return None if answer.returncode else json.loads(answer.stdout)["data"]


@contextmanager
def serving_ui(study, port):
    with study.start("ui", "--port", str(port), stdout=subprocess.DEVNULL) as process:
        try:
            ui = Ui(study, port, process)
            assert eventually(
                lambda: process.poll() is not None or (ui.ask("{ assetNodes { id } }") or {}).get("assetNodes")
            )
            assert process.poll() is None
            yield ui
        finally:
            process.terminate()
