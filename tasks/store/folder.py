"""The store's folders. A night appears by one rename, so it is there whole or not at all.

STORE/NAME/store.json, history.md, figures/
STORE/NAME/date=2026-03-01/        the files of `compare`, and outcomes.parquet
STORE/.discordant/NAME/            the lock, a draft, and a night that is being replaced; outside any query of NAME
"""

import datetime as dt
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from discordant.configs.errors import InputError
from discordant.tasks.io.digests import digest_file
from discordant.tasks.io.output import RUN_FILE
from discordant.tasks.results.result import FORMAT_VERSION

STORE_VERSION = 1
STORE_FILE, HISTORY_FILE = "store.json", "history.md"
NIGHT_FOLDERS = "date=????-??-??"


class DamagedNightError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing.\nRun that night again, or remove its folder from the store.")


class NewerStoreError(InputError):
    def __init__(self, path: Path, found: int, known: int) -> None:
        super().__init__(
            f"{path} has format version {found}, from a newer Discordant; this one knows versions up to {known}.\n"
            "Upgrade Discordant, or name another store. Nothing was changed."
        )


@dataclass(frozen=True)
class StoredNight:
    date: dt.date
    folder: Path
    run: Mapping[str, Any]

    @property
    def facts(self) -> Mapping[str, Any]:
        facts: Mapping[str, Any] = self.run["night"]
        return facts

    def file(self, name: str) -> Path:
        """The path of one of its files, which is still as it was written."""
        path = self.folder / name
        if not path.is_file() or digest_file(path) != self.run["files"][name]:
            raise DamagedNightError(path)
        return path


class Store:
    """One series of nights. Read and write it inside `locked`, so that no other run replaces a night meanwhile."""

    def __init__(self, root: str, name: str) -> None:
        self.root = Path(root).expanduser()
        self.folder = self.root / name
        self._aside = self.root / ".discordant" / name
        self._draft = self._aside / "draft"

    def night_folder(self, date: dt.date) -> Path:
        return self.folder / f"date={date}"

    def check(self) -> None:
        """Refuses a store that this version can't read, and a folder whose files are someone else's."""
        marker = self.folder / STORE_FILE
        foreign = [*self.folder.glob("date=*"), *self.folder.glob(HISTORY_FILE)]  # the marker is written before these
        if not marker.exists():
            if foreign:
                raise InputError(
                    f"{self.folder} has {foreign[0].name} but no {STORE_FILE}, so it isn't a store of Discordant's.",
                    "Choose another store or name.",
                )
            return
        try:
            version = int(json.loads(marker.read_bytes())["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{marker} is damaged.", "Restore it; it holds the store's format_version.") from None
        if version > STORE_VERSION:
            raise NewerStoreError(marker, version, STORE_VERSION)

    def create(self) -> None:
        self.check()
        try:
            self._aside.mkdir(parents=True, exist_ok=True)
            self.folder.mkdir(exist_ok=True)
            with self.locked():
                if not (self.folder / STORE_FILE).exists():
                    self.put_files({STORE_FILE: b'{"format_version": %d}\n' % STORE_VERSION})
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"can't write to {error.filename}: {error.strerror}.", "Choose another store.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies, so whatever the next one finds aside was abandoned."""
        if not self._aside.exists():  # nothing has written here; a dry run must not either
            yield
            return
        with FileLock(self._aside / "lock"):
            self._tidy()
            try:
                yield
            finally:
                self._tidy()

    def _tidy(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)
        for replaced in list(self._aside.glob("replaced-*")):
            place = self.folder / replaced.name.replace("replaced-", "date=")
            if place.exists():
                replaced.rename(self._draft)  # first, so that half of it is never taken for a night to put back
                shutil.rmtree(self._draft)
            else:
                replaced.rename(place)

    def dates(self) -> list[dt.date]:
        found = []
        for folder in self.folder.glob(NIGHT_FOLDERS):
            with suppress(ValueError):
                found.append(dt.date.fromisoformat(folder.name.removeprefix("date=")))
        return sorted(found)

    def night(self, date: dt.date) -> StoredNight | None:
        folder = self.night_folder(date)
        if not folder.exists():
            return None
        try:
            run = json.loads((folder / RUN_FILE).read_bytes())
            version = int(run["format_version"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise DamagedNightError(folder / RUN_FILE) from None
        if version > FORMAT_VERSION:
            raise NewerStoreError(folder / RUN_FILE, version, FORMAT_VERSION)
        if run.get("night", {}).get("date") != str(date):
            raise DamagedNightError(folder / RUN_FILE)
        return StoredNight(date, folder, run)

    def put_night(self, date: dt.date, files: Mapping[str, bytes]) -> None:
        """If this stops between its two renames, `locked` puts the earlier night back."""
        with suppress(DamagedNightError):
            self.night(date)  # refuses to replace what a newer version wrote
        self._write_draft(files, self._draft)
        _sync(self._draft)
        place = self.night_folder(date)
        if place.exists():
            place.rename(self._aside / f"replaced-{date}")
        self._draft.rename(place)
        _sync(self.folder)

    def put_files(self, files: Mapping[str, bytes]) -> None:
        """Files beside the nights, each replaced whole."""
        self._write_draft(files, self.folder)

    def _write_draft(self, files: Mapping[str, bytes], destination: Path) -> None:
        """Files get their names only when all are on the disk, so that not even a search by name finds half of one."""
        self._draft.mkdir(exist_ok=True)
        for number, content in enumerate(files.values()):
            with (self._draft / str(number)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for number, name in enumerate(files):
            (destination / name).parent.mkdir(exist_ok=True)
            (self._draft / str(number)).replace(destination / name)


def _sync(folder: Path) -> None:
    """Makes a folder's entries outlast a power cut. Windows has no such call."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
