"""Servers on loopback whose answers a test decides."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serve(respond):
    """`respond` goes from a path to a status, a body and the length to announce. Yields the address and paths."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            status, body, length = respond(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with _serving(Handler) as address:
        yield address, asked


@contextmanager
def serve_api(respond):
    """`respond` goes from a request's JSON and headers to a status, JSON and headers. Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body, headers = respond(
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers
            )
            with suppress(ConnectionError):  # The client has stopped waiting.
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    with _serving(Handler) as address:
        yield f"{address}/v1"


def completion(text, finish_reason="stop", refusal=None):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"content": text, "refusal": refusal}}
    usage = {"prompt_tokens": 7, "completion_tokens": 2}
    return 200, {"choices": [choice], "usage": usage, "system_fingerprint": "fp_1"}, {}


def with_usage(response, reasoning=None, **counts):
    status, body, headers = response
    details = {"completion_tokens_details": {"reasoning_tokens": reasoning}} if reasoning else {}
    return status, body | {"usage": body["usage"] | counts | details}, headers


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serve_script(script):
    """`script` goes from a prompt to text, JSON or a whole response. Yields the base URL and the requests."""
    requests = []

    def respond(body, _headers):
        requests.append(body)
        said = script(body["messages"][-1]["content"])
        return said if isinstance(said, tuple) else completion(said if isinstance(said, str) else json.dumps(said))

    with serve_api(respond) as address:
        yield address, requests
