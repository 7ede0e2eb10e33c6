"""Object stores, through pyarrow.fs. Credentials come from each store's usual environment, never from a URI."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from discordant.configs.errors import InputError

SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")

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


def download(uri: str, destination: Path) -> None:
    with _located(uri) as (store, path), store.open_input_stream(path, compression=None) as stream:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            shutil.copyfileobj(stream, file, 1 << 23)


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


def is_file(uri: str) -> bool:
    with _located(uri) as (store, path):
        return bool(store.get_file_info(path).is_file)


def list_files(folder: str, recursive: bool = True) -> list[str]:
    """The URIs of the files under a folder, sorted; none if there is no such folder."""
    from pyarrow import fs

    with _located(folder) as (store, path):
        entries = store.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
    return sorted(folder.rstrip("/") + entry.path.removeprefix(path) for entry in entries if entry.is_file)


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

    if not bucket or re.search(r"[*?\[]", bucket):
        raise InputError(f"{scheme}://{bucket} doesn't name one bucket.", f"Write it as {scheme}://BUCKET/PATH.")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if scheme == "s3" and endpoint:
        # `from_uri` would ask AWS for the region of a bucket that isn't theirs.
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        return fs.S3FileSystem(endpoint_override=endpoint, region=region), bucket
    try:
        store, root = fs.FileSystem.from_uri(f"{scheme}://{bucket}")
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as error:
        raise InputError(f"{scheme}://{bucket} can't be opened ({error}).", "Check the URI.") from None
    return store, root.strip("/")
