"""A server in a process of its own, on 127.0.0.1."""

import http.client
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

START_SECONDS = 240


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _answers(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serving(command, port, health_path, home, environment=None):
    with (home / "server.log").open("wb") as log:
        server = subprocess.Popen(command, env=environment, cwd=home, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port, health_path):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"the server didn't start:\n{(home / 'server.log').read_text()}")
            time.sleep(0.2)
        yield
    finally:
        server.kill()  # its data is scratch, and a graceful stop takes seconds
        server.wait()
