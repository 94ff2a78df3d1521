import shutil
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from meetmix_assets.store.remote import claim, copier
from meetmix_assets_tests.studies import SmallStudy


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(copier, "SECONDS_TO_WAIT_AT_THE_END", 0)
    monkeypatch.setattr(copier, "_SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr(claim, "SECONDS_TO_LAPSE", 6)


@pytest.fixture
def stored(built, bucket):
    """A study that was built first, and then given storage."""
    built.append(f'[storage]\nurl = "{bucket}/studies"')
    built.build()
    return built


@pytest.fixture
def elsewhere(tmp_path):
    """Gives a study's own files, without its results, at another path."""

    def copy(study, name="elsewhere"):
        return SmallStudy(shutil.copytree(study.folder, tmp_path / name, ignore=shutil.ignore_patterns("home")))

    return copy


class Network(socketserver.ThreadingTCPServer):
    """Passes requests on to the S3 server, until it has carried `bytes_left` of them. Then it drops every one."""

    daemon_threads, block_on_close, bytes_left = True, False, float("inf")

    def go_down(self, after_bytes=0):
        self.bytes_left = after_bytes

    def come_back(self):
        self.bytes_left = float("inf")

    def finish_request(self, client, _address):
        def answer():
            with suppress(OSError):
                while data := server.recv(2**16):
                    client.sendall(data)

        with socket.create_connection(("127.0.0.1", self.s3_port)) as server, suppress(OSError):
            threading.Thread(target=answer, daemon=True).start()
            while data := client.recv(2**16):
                self.bytes_left -= len(data)
                if self.bytes_left < 0:
                    break
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def network(s3_server, monkeypatch):
    with Network(("127.0.0.1", 0), None) as network:
        network.s3_port = int(s3_server.rpartition(":")[2])
        threading.Thread(target=network.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{network.server_address[1]}")
        yield network
        network.shutdown()
