"""Writing to S3, through obstore, which has the conditional writes that PyArrow lacks."""

import datetime as dt
import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from discordant.configs.errors import InputError
from discordant.tasks.io import remote

if TYPE_CHECKING:
    from obstore import GetResult
    from obstore.store import S3Config, S3Store

SMALLEST_PART, MOST_PARTS = 5 << 20, 10_000  # of one upload, as S3 allows


@dataclass(frozen=True)
class StoredObject:
    key: str
    etag: str
    written: dt.datetime


class Bucket:
    """The objects under one `s3://` prefix. It holds no connection, so it can be sent to a worker."""

    def __init__(self, uri: str) -> None:
        remote.check_uri(uri)
        scheme, _, rest = uri.rstrip("/").partition("://")
        if scheme != "s3":
            raise InputError(f"can't write to {uri}.", "Name a local folder, or one that starts with s3://.")
        self.uri = uri.rstrip("/")
        self._name, _, self._prefix = rest.partition("/")

    def read(self, key: str) -> tuple[bytes, str] | None:
        """An object's content and ETag, if there is one."""
        with self._client() as client:
            if (reply := _get(client, key)) is None:
                return None
            etag = reply.meta["e_tag"] or ""
            return bytes(reply.bytes()), etag

    def blocks(self, key: str, size: int) -> Iterator[bytes]:
        """An object's content, if there is one, in pieces of at least `size` but for the last."""
        with self._client() as client:
            if (reply := _get(client, key)) is not None:
                yield from map(bytes, reply.stream(size))

    def write(self, key: str, content: bytes | Path) -> None:
        """A large file is sent a few parts at a time."""
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        with self._client() as client:
            client.put(key, content, chunk_size=max(SMALLEST_PART, size // MOST_PARTS + 1))

    def swap(self, key: str, content: bytes, etag: str | None) -> bool:
        """Writes only if the object still has `etag` or, for None, if there is none. Returns whether it did."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with self._client() as client:
            try:
                client.put(key, content, mode={"e_tag": etag} if etag else "create")
            except (AlreadyExistsError, PreconditionError):
                # If the reply to a write was lost, its repetition is refused because of that very write.
                found = self.read(key)
                return found is not None and found[0] == content
        return True

    def objects(self, folder: str) -> list[StoredObject]:
        """All that lie under a folder, at any depth."""
        with self._client() as client:
            found = client.list(folder).collect()
        return [StoredObject(each["path"], each["e_tag"] or "", each["last_modified"]) for each in found]

    def remove(self, keys: Sequence[str]) -> None:
        if keys:
            with self._client() as client:
                client.delete(keys)

    @contextmanager
    def _client(self) -> Iterator["S3Store"]:
        """Faults that a retry can't mend become InputErrors, and the others OSErrors."""
        from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped, unused-ignore]
        from obstore.exceptions import BaseError

        environment = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
        try:
            yield _connect(self._name, self._prefix, environment)
        except (BotoCoreError, ClientError) as error:
            raise InputError(f"there are no usable credentials for {self.uri}: {error}", "Check them.") from None
        except (BaseError, FileNotFoundError) as error:
            if "NoSuchBucket" in str(error):
                raise InputError(f"the bucket of {self.uri} doesn't exist.", "Check its name, or make it.") from None
            if re.search(r"status code: 40[13]\b|ExpiredToken", str(error)):
                raise InputError(
                    f"Access to {self.uri} was denied.",
                    "Check the credentials in the environment. They must allow to list, read, write and delete there.",
                ) from None
            raise OSError(f"{self.uri}: {str(error).splitlines()[0]}") from None


def _get(client: "S3Store", key: str) -> "GetResult | None":
    try:
        return client.get(key)
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error):
            raise
        return None


@functools.lru_cache(maxsize=8)
def _connect(bucket: str, prefix: str, _environment: object) -> "S3Store":
    """boto3 finds the credentials, as obstore knows no profiles. So they are those with which the inputs are read."""
    import boto3  # type: ignore[import-untyped, unused-ignore]
    from obstore.auth.boto3 import Boto3CredentialProvider
    from obstore.store import S3Store

    session, endpoint = boto3.Session(), remote.s3_endpoint()
    config: S3Config = {"region": remote.s3_region(bucket)}
    if endpoint:
        config["endpoint"] = endpoint
    provider = None
    if session.get_credentials():
        # boto3 hands out no key with less than ten minutes left.
        provider = Boto3CredentialProvider(session, ttl=dt.timedelta(minutes=10))
        provider.config = {}  # its region is the profile's, and not the bucket's
    else:
        config["skip_signature"] = True
    patience = dt.timedelta(seconds=remote.PATIENCE_SECONDS)
    return S3Store(
        bucket,
        prefix=prefix or None,
        config=config,
        credential_provider=provider,
        # The default time limit is 30 s for a whole transfer, however large.
        client_options={"allow_http": bool(endpoint), "read_timeout": patience, "timeout": dt.timedelta(hours=1)},
        retry_config={"max_retries": remote.ATTEMPTS - 1, "retry_timeout": patience},
    )
