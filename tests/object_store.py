"""An S3 bucket on loopback, served by moto or by the server that DISCORDANT_TEST_S3_ENDPOINT names.

To test your own server, give it the key `not-a-real-key` with the secret `not-a-real-secret-key`, and the right to make
buckets, of which each test leaves one:

    DISCORDANT_TEST_S3_ENDPOINT=http://127.0.0.1:8333 pytest tests/flows/test_store_on_s3.py \\
        tests/flows/test_store_in_spans.py tests/tasks/read/test_remote.py
"""

import os
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import boto3
import pytest

from loopback import free_port, serving

ACCESS_KEY, SECRET_KEY = "not-a-real-key", "not-a-real-secret-key"
OTHER_SERVER = os.environ.get("DISCORDANT_TEST_S3_ENDPOINT")


@dataclass
class Bucket:
    name: str
    client: Any

    @property
    def uri(self):
        return f"s3://{self.name}"

    def put(self, key, content):
        """Stores text or bytes, and returns the object's URI."""
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.uri}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def listing(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get("Contents", [])]

    @contextmanager
    def behind_proxy(self, monkeypatch, fault=lambda method, path: None):
        """Requests pass through `fault`, and the list of those that came is given.

        It may return "drop", "drop reply", "cut" for half a reply, or an error such as "503 SlowDown".
        """
        address, seen = urlsplit(self.client.meta.endpoint_url).netloc, []

        class Proxy(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"  # which answers "Expect: 100-continue"

            def forward(self):
                self.close_connection = True
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.append((self.command, self.path))
                action = fault(self.command, self.path) or ""
                if action == "drop":
                    return
                if action[:3].isdigit():
                    # As S3 does, it quotes what it was sent.
                    quoted = f"<Message>{self.headers.get('X-Amz-Security-Token')} of {ACCESS_KEY}</Message>"
                    status, headers = int(action[:3]), {}
                    content = f"<Error><Code>{action[4:]}</Code>{quoted}</Error>".encode()
                else:
                    with closing(HTTPConnection(address)) as connection:
                        connection.request(self.command, self.path, body, dict(self.headers))
                        reply = connection.getresponse()
                        status, content = reply.status, reply.read()
                    headers = {name.lower(): value for name, value in reply.getheaders()}
                    headers.pop("transfer-encoding", None)
                if action != "drop reply":
                    self.send_response_only(status)
                    for header in ({"content-length": len(content)} | headers | {"connection": "close"}).items():
                        self.send_header(*header)
                    self.end_headers()
                    if self.command != "HEAD":
                        self.wfile.write(content[: len(content) // 2] if action == "cut" else content)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server, monkeypatch.context() as patch:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
            try:
                yield seen
            finally:
                server.shutdown()

    @contextmanager
    def with_unknown_key(self, monkeypatch):
        """moto takes any key until it is told to check them."""

        def check_after(requests):
            if not OTHER_SERVER:
                with closing(HTTPConnection(urlsplit(self.client.meta.endpoint_url).netloc)) as connection:
                    connection.request("POST", "/moto-api/reset-auth", requests)
                    assert connection.getresponse().status == 200

        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "unknown")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "unknown")
        check_after("0")
        try:
            yield
        finally:
            check_after("inf")


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """Not on a thread, where it could stall: it needs the interpreter's lock, which a waiting client may hold."""
    if OTHER_SERVER:
        yield OTHER_SERVER
        return
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with serving(command, port, "/moto-api/", tmp_path_factory.mktemp("moto")):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def s3_bucket(s3_endpoint, monkeypatch):
    """An empty bucket, with the environment pointing at it and at nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    bucket = Bucket(f"predictions-{uuid4().hex[:8]}", boto3.Session().client("s3", endpoint_url=s3_endpoint))
    bucket.client.create_bucket(Bucket=bucket.name)
    return bucket
