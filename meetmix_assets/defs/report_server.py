"""Serves the study's report on 127.0.0.1, because a browser does not follow a link from the UI to a file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from meetmix_assets.assets.answers.report import PAGE, REPORT
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs.names import Names
from meetmix_assets.engine.plan import Planner

HOST = "127.0.0.1"
REPORT_URL_VARIABLE = "MEETMIX_REPORT_URL"
"""Tells the Dagster definitions where this server is."""


@contextmanager
def serving_report(workspace: Workspace, preferred_port: int) -> Iterator[str]:
    """Serve the report while it is current, on `preferred_port` if that is free, and yield its address."""

    class ReportHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # The page holds meetings' text, and a web site could point a name of its own at this address.
            if urlsplit(f"//{self.headers['Host']}").hostname not in (HOST, "localhost") or self.path != f"/{PAGE}":
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            try:
                status, kind, body = HTTPStatus.OK, "html", _current_page(workspace)
            except MeetMixError as error:
                status, kind, body = HTTPStatus.NOT_FOUND, "plain", str(error).encode()
            self.send_response(status)
            self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Log no requests."""

    try:
        server = ThreadingHTTPServer((HOST, preferred_port), ReportHandler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((HOST, 0), ReportHandler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/{PAGE}"
        finally:
            server.shutdown()


def _current_page(workspace: Workspace) -> bytes:
    planner = Planner(workspace.reopened())
    state = planner.state(REPORT)
    if state.status != "current" or state.output is None:
        raise MeetMixError(
            f"The report is {state.status}: {state.reason}. {Names().advice(planner.training_to_redo(REPORT))}"
        )
    return (state.output.folder / PAGE).read_bytes()
