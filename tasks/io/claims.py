"""What the runs that are under way need of a work folder, which pruning must leave.

Each has a folder of its own there, with its drafts and lists of the entries that it uses. It holds a lock in that
folder, which the system frees however the run ends.
"""

import os
import platform
import shutil
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

LOCK, TURNS, PRUNING = "lock", ".discordant.lock", ".discordant.pruning"

_threads_turn = threading.Lock()  # so that threads wait for each other without polling the file


class Claims:
    """The entries that one run uses. A worker's copy adds to the same claims, which end with the original."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._begun, self._beginning, self._latest = False, threading.Lock(), ""

    def __getstate__(self) -> Path:
        self.begin()
        return self.folder

    def __setstate__(self, folder: Path) -> None:
        self.folder = folder
        self._begun, self._beginning, self._latest = True, threading.Lock(), ""

    def begin(self) -> None:
        """Make this run's folder and take its lock, unless that is done."""
        with self._beginning:
            if self._begun:
                return
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.turn():
                self.folder.mkdir()
                alive = FileLock(self.folder / LOCK, thread_local=False)
                alive.acquire()
            weakref.finalize(self, _end, alive, self.folder)
            self._begun = True

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Take turns with other runs, so that none claims an entry while another removes it."""
        with _threads_turn, FileLock(self.folder.parent / TURNS, poll_interval=0.002):
            yield

    @contextmanager
    def pruning(self) -> Iterator[None]:
        """Take a turn, and say so to those who claim. They need the lock only while that sign is up."""
        with self.turn():
            (self.folder.parent / PRUNING).touch()
            try:
                yield
            finally:
                (self.folder.parent / PRUNING).unlink(missing_ok=True)

    def add(self, entry: str) -> None:
        """Protect an entry from pruning."""
        if entry == self._latest:  # as when it was looked for, and is now kept
            return
        self.begin()
        # A list for each process, since appending isn't atomic across machines.
        with (self.folder / f"{platform.node()}-{os.getpid()}.claims").open("ab", buffering=0) as claims:
            claims.write(f"{entry}\n".encode())
        if (self.folder.parent / PRUNING).exists():  # that pruner may have read the list already, so let it finish
            with self.turn():
                pass
        self._latest = entry

    def release(self) -> set[str]:
        """Give up the entries, and return their names. Drafts stay until their makers remove them."""
        names, self._latest = _claimed(self.folder), ""
        for claims in self.folder.glob("*.claims"):
            claims.unlink(missing_ok=True)
        return names


def in_use(runs: Iterable[Path]) -> set[str]:
    """Return the names of those of the runs' folders that are alive, and of the entries that they claim."""
    names = set()
    for run in runs:
        try:
            with FileLock(run / LOCK, timeout=0):
                continue
        except Timeout:
            names |= {run.name, *_claimed(run)}
        except FileNotFoundError:  # it has just ended
            continue
    return names


def _claimed(run: Path) -> set[str]:
    names = set()
    for claims in run.glob("*.claims"):
        with suppress(FileNotFoundError):  # if the run has just given them up
            names.update(claims.read_text().split())
    return names


def _end(alive: BaseFileLock, folder: Path) -> None:
    alive.release()
    shutil.rmtree(folder, ignore_errors=True)
