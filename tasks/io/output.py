"""Writing a result into a folder, local or on S3, that may hold an earlier one, and other people's files."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from discordant.configs.errors import InputError, listed
from discordant.tasks.io.bucket import Bucket
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.remote import is_remote

RUN_FILE, REPORT_FILE = "run.json", "report.md"
ANOTHER_FOLDER = "Name another folder with --out."
_OUTPUT_NAME = re.compile(r"(\w+/)?\w[\w.-]*")  # so a record that was tampered with reaches nothing outside


def report_location(folder: str | os.PathLike[str]) -> Path | str:
    """A path, or for S3 a URI."""
    folder = os.fspath(folder)
    return f"{folder.rstrip('/')}/{REPORT_FILE}" if is_remote(folder) else Path(folder) / REPORT_FILE


def write_files(folder: str | os.PathLike[str], files: Mapping[str, bytes]) -> Path | str:
    """Only files that are still as an earlier run wrote them are replaced or removed. Returns `report_location`."""
    folder = os.fspath(folder)
    if re.match(r"(s3|gs|gcs|abfss?):/(?!/)", folder):
        raise InputError(
            f"{folder} looks like a URI that has lost a slash.", "Give it as text, as in s3://BUCKET/PATH."
        )
    place = _S3Folder(folder) if is_remote(folder) else _LocalFolder(folder)
    earlier = _earlier_files(folder, place.read(RUN_FILE))
    present = {name: digest_bytes([held]) for name in {*files, *earlier} if (held := place.read(name)) is not None}
    in_the_way = [
        name
        for name, content in files.items()
        if name in present and present[name] not in (earlier.get(name), digest_bytes([content]))
    ]
    if in_the_way:
        why = "was changed since Discordant wrote it" if in_the_way[0] in earlier else "Discordant didn't write"
        raise InputError(f"{folder} has {listed(in_the_way)}, which {why}.", "Move it, or name another folder.")
    # A gate.parquet left from an earlier run would pass for this run's. One that was edited since is the user's.
    stale = [name for name in earlier if name not in files and present.get(name) == earlier[name]]
    # The record comes last, so that it never lists a file that isn't there yet.
    place.replace(dict(sorted(files.items(), key=lambda file: file[0] == RUN_FILE)), stale)
    return report_location(folder)


def _earlier_files(folder: str, record: bytes | None) -> dict[str, str]:
    """The digest of each file that an earlier run wrote here."""
    if record is None:
        return {}
    try:
        run = json.loads(record)
        if "discordant" not in run["versions"]:
            return {}
        files = {name: digest for name, digest in dict(run["files"]).items() if _OUTPUT_NAME.fullmatch(name)}
    except (ValueError, KeyError, TypeError):
        return {}
    if "night" in run:
        raise InputError(f"{folder} is a night of a store.", ANOTHER_FOLDER)
    return files | {RUN_FILE: digest_bytes([record])}


class _LocalFolder:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).expanduser()

    def read(self, name: str) -> bytes | None:
        path = self.folder / name
        if path.is_symlink() or path.is_dir():  # never written by a run, so it matches no digest
            return b"\0"
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError as error:
            raise InputError(f"can't read {error.filename}: {error.strerror}.", ANOTHER_FOLDER) from None

    def replace(self, files: Mapping[str, bytes], stale: Sequence[str]) -> None:
        """Everything is written aside first, so a failure, a full disk included, leaves an earlier output whole."""
        try:
            for name in files:
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(prefix=".discordant-", dir=self.folder))
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"can't write to {error.filename}: {error.strerror}.", ANOTHER_FOLDER) from None
        try:
            for number, content in enumerate(files.values()):
                (draft / str(number)).write_bytes(content)
            for name in stale:
                (self.folder / name).unlink()
            for number, name in enumerate(files):
                (draft / str(number)).replace(self.folder / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


class _S3Folder:
    def __init__(self, uri: str) -> None:
        self.bucket = Bucket(uri)

    def read(self, name: str) -> bytes | None:
        found = self.bucket.read(name)
        return found[0] if found else None

    def replace(self, files: Mapping[str, bytes], stale: Sequence[str]) -> None:
        self.bucket.remove(stale)
        for name, content in files.items():
            self.bucket.write(name, content)
