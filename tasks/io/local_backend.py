"""A store on a local or mounted disk. A night appears by one rename, so it is there whole or not at all.

STORE/NAME/date=2026-03-01/     a night
STORE/.discordant/NAME/         the lock, a draft, and a night that is being replaced
"""

import datetime as dt
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from discordant.configs.errors import InputError
from discordant.tasks.io.backend import ASIDE, BLOCK, OUTCOMES_FILE, RUN_FILE, Commit


class LocalBackend:
    def __init__(self, root: str, name: str) -> None:
        self._root = Path(root).absolute()  # a worker has another current folder
        self.root = str(self._root)
        self._name = name
        self._series = self._root / name
        self._aside = self._root / ASIDE / name
        self._draft = self._aside / "draft"

    def versions(self) -> dict[dt.date, str]:
        found = {}
        with self._locked(), suppress(FileNotFoundError, NotADirectoryError):
            for entry in os.scandir(self._series):
                with suppress(ValueError):
                    date = dt.date.fromisoformat(entry.name.removeprefix("date="))
                    if entry.name == f"date={date}" and entry.is_dir():
                        found[date] = _version(entry.path)
        return found

    def find(self, date: dt.date) -> Commit | None:
        with self._locked():
            return self._find(date)

    def _find(self, date: dt.date) -> Commit | None:
        folder = self._series / f"date={date}"
        return Commit(f"{self._name}/{folder.name}", _version(str(folder))) if folder.is_dir() else None

    def commit(
        self, date: dt.date, files: Mapping[str, bytes | Path], replaces: Commit | None, obsolete: Collection[str]
    ) -> bool:
        """Rename a draft into place.

        If this stops between its two renames, the next holder of the lock puts the earlier night back.
        """
        place = self._series / f"date={date}"
        self._make_folders()
        with self._locked():
            if self._find(date) != replaces:
                return False
            self._write_draft(files, self._draft)
            if replaces:
                _copy_others(place, self._draft, {*files, *obsolete})
            _sync(self._draft)
            if replaces:
                place.rename(self._aside / f"replaced-{date}")
            self._draft.rename(place)
            _sync(self._series)
        return True

    def withdraw(self, date: dt.date, night: Commit, names: Collection[str]) -> None:
        self.commit(date, {}, night, names)
        for folder, _, _ in os.walk(self._root / night.folder, topdown=False):
            with suppress(OSError):  # it holds a file of somebody's own
                Path(folder).rmdir()

    def sweep(self, pattern: str) -> None:
        with self._locked():  # which tidies up
            pass

    def files(self, folder: str) -> dict[str, str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return {entry.name: _stamp(entry.path) for entry in os.scandir(self._root / folder)}
        return {}

    def content_tags(self, folder: str) -> dict[str, str]:
        return {}  # a disk can rot without a trace in a file's times

    def claim(self, path: str, content: bytes) -> bool:
        self._make_folders()
        with self._locked():
            if (self._root / path).exists():
                return False
            self._write_draft({path: content}, self._root)
        return True

    def read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def blocks(self, path: str) -> Iterator[bytes]:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            yield from _blocks(self._root / path)

    def write(self, files: Mapping[str, bytes]) -> None:
        self._make_folders()
        with self._locked():
            self._write_draft(files, self._root)

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            (self._root / path).unlink(missing_ok=True)

    def _make_folders(self) -> None:
        try:
            self._aside.mkdir(parents=True, exist_ok=True)
            self._series.mkdir(exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"can't write to {error.filename}: {error.strerror}.", "Choose another store.") from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the lock. The system frees it when its holder dies, so whatever lies aside was abandoned."""
        if not self._aside.is_dir():  # nothing has written here; a dry run must not either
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
            place = self._series / replaced.name.replace("replaced-", "date=")
            if place.exists():
                replaced.rename(self._draft)  # first, so that half of it is never taken for a night to put back
                shutil.rmtree(self._draft)
            else:
                replaced.rename(place)

    def _write_draft(self, files: Mapping[str, bytes | Path], destination: Path) -> None:
        """Write files under numbers, and rename them once all are on the disk, so that no reader finds half of one."""
        self._draft.mkdir(exist_ok=True)
        for number, content in enumerate(files.values()):
            with (self._draft / str(number)).open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else _blocks(content))
                file.flush()
                os.fsync(file.fileno())
        for number, name in enumerate(files):
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (self._draft / str(number)).replace(destination / name)


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            yield block


def _version(folder: str) -> str:
    """Return a stamp that changes when the night is replaced, a file is added or removed, or a main one is edited."""
    return " ".join(map(_stamp, (folder, f"{folder}/{RUN_FILE}", f"{folder}/{OUTCOMES_FILE}")))


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116, this runs for every night, and a Path takes thrice as long
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _copy_others(night: Path, draft: Path, written: Collection[str]) -> None:
    """Copy the files that a user has put into a night's folder, so that they stay when the night is replaced."""

    def ours(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name).relative_to(night).as_posix() in written]

    shutil.copytree(night, draft, symlinks=True, ignore=ours, dirs_exist_ok=True)


def _sync(folder: Path) -> None:
    """Make a folder's entries outlast a power cut. Windows has no such call."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
