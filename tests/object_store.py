"""An S3 bucket on loopback, served by moto."""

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

import pytest

from loopback import free_port, serving

SECRET_KEY = "not-a-real-secret-key"
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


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
        """Requests pass through `fault`, which may return "503", "drop" or "drop reply". Gives those that came."""
        address, seen = urlsplit(self.client.meta.endpoint_url).netloc, []

        class Proxy(BaseHTTPRequestHandler):
            def forward(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.append((self.command, self.path))
                action = fault(self.command, self.path)
                if action == "drop":
                    return
                status, headers, content = 503, [("Content-Length", len(SLOW_DOWN))], SLOW_DOWN
                if action != "503":
                    with closing(HTTPConnection(address)) as connection:
                        connection.request(self.command, self.path, body, dict(self.headers))
                        reply = connection.getresponse()
                        status, headers, content = reply.status, reply.getheaders(), reply.read()
                if action != "drop reply":
                    self.send_response_only(status)
                    for header in headers:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(content if self.command != "HEAD" else b"")

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server, monkeypatch.context() as patch:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
            try:
                yield seen
            finally:
                server.shutdown()

    def check_keys(self, checked):
        """moto knows no keys, so once it checks them it denies every request."""
        address = urlsplit(self.client.meta.endpoint_url).netloc
        with closing(HTTPConnection(address)) as connection:
            connection.request("POST", "/moto-api/reset-auth", "0" if checked else "inf")
            assert connection.getresponse().status == 200


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """Not on a thread, where it could stall: it needs the interpreter's lock, which a waiting client may hold."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with serving(command, port, "/moto-api/", tmp_path_factory.mktemp("moto")):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def s3_bucket(s3_endpoint, monkeypatch):
    """An empty bucket, with the environment pointing at it and at nothing else."""
    boto3 = pytest.importorskip("boto3")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-a-real-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    bucket = Bucket(f"predictions-{uuid4().hex[:8]}", boto3.Session().client("s3", endpoint_url=s3_endpoint))
    bucket.client.create_bucket(Bucket=bucket.name)
    yield bucket
    bucket.check_keys(False)
