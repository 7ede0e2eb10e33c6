"""Reading object stores, through pyarrow.fs. Credentials come from each store's usual environment, never from a URI.

`bucket` does the writing. Its library can't list a folder in which any key has `//`, as users' buckets may.
"""

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from discordant.configs.errors import InputError

SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
ATTEMPTS = 6  # of one request; PyArrow's own three are soon used up by S3's "503 Slow Down"
PATIENCE_SECONDS = 30  # PyArrow gives S3 up after a stall of 3 s, and Google's store only after 15 minutes
BLOCK = 1 << 23  # each read of a stream is a request of its own

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://([^/]*)/?(.*)", re.DOTALL)
# A password before the host (it may hold slashes), or a query. A lone `container@account` is Azure's usual form.
_SECRET = re.compile(r"://[^/]*:.*@|\?[^/]*=", re.DOTALL)
_ABSENT = re.compile(r"NO_SUCH_(BUCKET|KEY)|RESOURCE_NOT_FOUND|NOT_FOUND|NotFound|does not exist|not found")
_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|ExpiredToken|InvalidToken|PERMISSION_DENIED"
    r"|UNAUTHENTICATED|Authorization\w+|AuthenticationFailed|(?:HTTP status|Error:) 40[13]\b"
)


def is_remote(location: str) -> bool:
    return _URI.match(location) is not None


def check_uri(uri: str) -> None:
    """Refuses a URI that can't be read, or that would carry a secret into messages and run.json."""
    scheme = uri.partition("://")[0]
    if _SECRET.search(uri):
        raise InputError(
            f"A location that starts with {scheme}:// holds a password or a query, so it is not shown or used.",
            "Give the plain URI, and put credentials in the environment, as in AWS_ACCESS_KEY_ID.",
        )
    if scheme not in SCHEMES:
        raise InputError(
            f"Locations that start with {scheme}:// can't be read.",
            f"Give a local path, or a URI that starts with one of {', '.join(name + '://' for name in SCHEMES)}.",
        )
    bucket, *parts = uri.partition("://")[2].rstrip("/").split("/")
    if not bucket or re.search(r"[*?\[]", bucket):
        raise InputError(f"{scheme}://{bucket} doesn't name one bucket.", f"Write it as {scheme}://BUCKET/PATH.")
    if {"", ".", ".."} & set(parts):
        raise InputError(
            f'{uri} has "//", "." or ".." in its path, which an object store takes as part of a name.',
            "Write the path in full, with single slashes.",
        )


def download(uri: str, destination: Path) -> None:
    with _located(uri) as (store, path), store.open_input_stream(path, compression=None) as stream:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            shutil.copyfileobj(stream, file, BLOCK)


@contextmanager
def open_binary(location: str) -> Iterator[BinaryIO]:
    """A seekable file, local or remote, for reading a small part of it."""
    if is_remote(location):
        with _located(location) as (store, path), store.open_input_file(path) as file:
            yield file
        return
    try:
        with Path(location).open("rb") as file:
            yield file
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{location} can't be read ({error.strerror}).", "Check its path and permissions.") from None


def content_digest(location: str) -> str:
    """Of a local or remote file, as `sha256sum` gives it."""
    hasher = hashlib.sha256()
    with open_binary(location) as file:
        while block := file.read(BLOCK):
            hasher.update(block)
    return hasher.hexdigest()


def etag(location: str) -> str | None:
    """What an object store says of a file's content without sending it, if it does."""
    if not is_remote(location):
        return None
    with _located(location) as (store, path), store.open_input_file(path) as file:
        tag: bytes | None = file.metadata().get("ETag")
    return tag.decode() if tag else None


def is_file(uri: str) -> bool:
    """An empty object that only marks a folder of its name is none."""
    with _located(uri) as (store, path):
        found = store.get_file_info(path)
    return bool(found.is_file and (found.size or not list_folder(uri)))


def list_folder(folder: str) -> dict[str, bool]:
    """The names in a folder, and whether each is a folder itself; none if there is no such folder."""
    from pyarrow import fs

    with _located(folder) as (store, path):
        entries = store.get_file_info(fs.FileSelector(path, allow_not_found=True))
    names: dict[str, bool] = {}
    for entry in entries:
        name = entry.path.removeprefix(path + "/")
        if name and "/" not in name:  # else it comes of a key with "//"
            # Some writers mark a folder with an empty object of its name, which must not hide it.
            names[name] = names.get(name, False) or not entry.is_file
    return names


def list_files(folder: str) -> list[str]:
    """The URIs of the files in a folder, sorted."""
    return sorted(f"{folder.rstrip('/')}/{name}" for name, is_folder in list_folder(folder).items() if not is_folder)


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region(bucket: str) -> str:
    """AWS is asked only about a bucket of its own."""
    if s3_endpoint():
        return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return _aws_region(bucket)


@functools.cache
def _aws_region(bucket: str) -> str:
    from pyarrow import fs

    return str(fs.resolve_s3_region(bucket))


@contextmanager
def _located(uri: str) -> Iterator[tuple[Any, str]]:
    """The store and the path in it. Faults that a retry can't mend become InputErrors; the others stay OSErrors."""
    check_uri(uri)
    scheme, _, rest = uri.partition("://")
    bucket, _, key = rest.partition("/")
    try:
        store, root = _connect(scheme, bucket)
        yield store, f"{root}/{key}".strip("/")
    except OSError as error:
        if error.filename:  # a local file's fault
            raise
        if isinstance(error, PermissionError) or _DENIED.search(str(error)):
            raise InputError(
                f"Access to {uri} was denied.", "Check the credentials in the environment, and what they may read."
            ) from None
        if isinstance(error, FileNotFoundError) or _ABSENT.search(str(error)):
            raise InputError(f"{uri} doesn't exist.", "Check the bucket's name and the path.") from None
        raise


def _connect(scheme: str, bucket: str) -> tuple[Any, str]:
    import pyarrow
    from pyarrow import fs

    try:
        if scheme == "s3":
            store = fs.S3FileSystem(
                endpoint_override=s3_endpoint(),
                region=s3_region(bucket),
                request_timeout=PATIENCE_SECONDS,
                retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
            )
            return store, bucket
        options = f"?retry_limit_seconds={PATIENCE_SECONDS}" if scheme in ("gs", "gcs") else ""
        store, root = fs.FileSystem.from_uri(f"{scheme}://{bucket}{options}")
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as error:
        raise InputError(f"{scheme}://{bucket} can't be opened ({error}).", "Check the URI.") from None
    return store, root.strip("/")
