"""Reading Google's and Azure's object stores, through pyarrow.fs, with each one's usual credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow
from pyarrow import fs

from discordant.configs.errors import InputError
from discordant.tasks.io.location import PATIENCE_SECONDS, Location

_ABSENT = re.compile(r"NOT_FOUND|NotFound|does not exist|not found")
_DENIED = re.compile(r"PERMISSION_DENIED|UNAUTHENTICATED|Authorization\w+|AuthenticationFailed|Error: 40[13]\b")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*:\S*@|\?\S+=\S*")  # the library quotes the URLs that it asked for


class ArrowLocation(Location):
    """A file or a folder in Google's or Azure's store, which can only be read."""

    def names(self) -> dict[str, bool]:
        """List the folder."""
        with self._located() as (store, path):
            entries = store.get_file_info(fs.FileSelector(path, allow_not_found=True))
        names: dict[str, bool] = {}
        for entry in entries:
            name = entry.path.removeprefix(path + "/")
            if name and "/" not in name:  # else it comes of a key with "//"
                # Some writers mark a folder with an empty object of its name, which must not hide it.
                names[name] = names.get(name, False) or not entry.is_file
        return names

    def is_file(self) -> bool:
        """Tell whether there is an object here that is more than a folder's marker."""
        with self._located() as (store, path):
            found = store.get_file_info(path)
        return bool(found.is_file and (found.size or not self.is_folder()))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the object."""
        with self._located() as (store, path), store.open_input_file(path) as file:
            yield file

    def etag(self) -> str | None:
        """Return the object's ETag, if the store gives one."""
        with self._located() as (store, path), store.open_input_file(path) as file:
            tag: bytes | None = file.metadata().get("ETag")
        return tag.decode() if tag else None

    @contextmanager
    def _located(self) -> Iterator[tuple[Any, str]]:
        bucket, names = self.split()
        # By itself, PyArrow gives Google's store up only after 15 minutes.
        options = f"?retry_limit_seconds={PATIENCE_SECONDS}" if self.text.startswith(("gs:", "gcs:")) else ""
        try:
            store, root = fs.FileSystem.from_uri(f"{bucket}{options}")
            yield store, "/".join([root.strip("/"), *names]).strip("/")
        except (OSError, pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as error:
            cause = _URL_SECRETS.sub("", str(error))
            if not isinstance(error, OSError):
                raise InputError(f"{bucket} can't be opened ({cause}).", "Check the URI.") from None
            if isinstance(error, PermissionError) or _DENIED.search(cause):
                way_out = "Check the credentials in the environment, and what they may read."
                raise InputError(f"Access to {self} was denied.", way_out) from None
            if isinstance(error, FileNotFoundError) or _ABSENT.search(cause):
                raise InputError(f"{self} doesn't exist.", "Check the bucket's name and the path.") from None
            raise OSError(f"{self}: {cause}") from None
