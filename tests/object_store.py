"""An S3 bucket on loopback, served by moto. Import `s3_bucket` into a test module to use it."""

import os
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import pytest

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


@pytest.fixture
def s3_bucket(monkeypatch):
    """An empty bucket, with the environment pointing at it and at nothing else."""
    boto3 = pytest.importorskip("boto3")
    server = pytest.importorskip("moto.server").ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-a-real-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        bucket = Bucket(f"predictions-{uuid4().hex[:8]}", boto3.Session().client("s3", endpoint_url=endpoint))
        bucket.client.create_bucket(Bucket=bucket.name)
        yield bucket
    finally:
        server.stop()
