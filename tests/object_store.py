"""An S3 bucket on loopback, served by moto."""

import os
import sys
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from loopback import free_port, serving

SECRET_KEY = "not-a-real-secret-key"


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
