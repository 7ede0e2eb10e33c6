"""One series of nights in the store, wherever that lies. Whatever is read from it is checked first.

STORE/NAME/store.json, history.md, figures/, and the nights, which the back end lays out
"""

import datetime as dt
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from discordant.configs.errors import InputError, SetupError
from discordant.configs.words import listed
from discordant.tasks.io.backend import ASIDE, OUTCOMES_FILE, Commit
from discordant.tasks.io.digests import digest
from discordant.tasks.io.faults import reported
from discordant.tasks.io.location import Location
from discordant.tasks.io.output import HISTORY_FILE, MARK, REPORT_FILE, RUN_FILE, STORE_FILE
from discordant.tasks.results.night import NightFacts, NightRecord, Pending
from discordant.tasks.results.record import FORMAT_VERSION

Checked = TypeVar("Checked")

CHECKSUM = "checksum"  # the key in a night's `run.json` by which that is known to be whole
STORE_VERSION = 2  # a store has 1 until something is dropped or forgotten, which an earlier release would bring back
# If a night's record can't say which files are its own, these are: a stale one would pass for the new night's.
OPTIONAL_TABLES = (
    "gate slices slice_metrics runs agreement ensembles classes class_pairs confusions label_shift samples "
    "label_errors benchmarks benchmark_pairs judge tags curves reliability errors picked preferences position_bias "
    "factors interactions slice_search found_slices found_examples"
)


class DamagedNightError(SetupError):
    def __init__(self, location: str) -> None:
        super().__init__(f"{location} is damaged or missing.", "Run that night again, or remove it from the store.")


class NewerStoreError(SetupError):
    def __init__(self, location: str, found: int, known: int) -> None:
        super().__init__(
            f"{location} has format version {found}, from a newer Discordant; this one knows versions up to {known}.",
            "Upgrade Discordant, or name another store. Nothing was changed.",
        )


class NightReplacedError(OSError):
    """Another run replaced a night while this one was reading it. To read it again is enough."""


class Forgotten(NamedTuple):
    dates: frozenset[dt.date] = frozenset()
    ids: frozenset[str] = frozenset()  # their marks, from `erasure.mark_of`


@dataclass(frozen=True)
class StoredNight:
    store: "Store"
    commit: Commit
    record: NightRecord

    @property
    def facts(self) -> NightFacts:
        return self.record.night

    @property
    def date(self) -> dt.date:
        return self.facts.date

    @property
    def has_samples(self) -> bool:
        """False once `keep_days` has dropped them."""
        return OUTCOMES_FILE in self.record.files

    @property
    def directions(self) -> dict[str, bool]:
        """Whether higher is better, for the metrics of which that is known."""
        return {metric.name: metric.higher_is_better for metric in self.record.metrics if metric.direction_known}

    def location(self, name: str) -> str:
        """Return the path or URI of one of its files."""
        return f"{self.store.backend.root}/{self.commit.folder}/{name}"

    def blocks(self, name: str) -> Iterator[bytes]:
        """Yield one of its files. Only at their end is it known to be still as it was written."""
        return self.store.checked_blocks(self.date, self.commit, name, self.record.files.get(name))

    def check_files(self) -> None:
        """Raise `DamagedNightError` unless every file is as it was written."""
        for name in self.record.files:
            for _ in self.blocks(name):
                pass

    def table(self, name: str) -> pl.DataFrame:
        """Read one of its tables, and check it."""
        return pl.read_parquet(b"".join(self.blocks(f"{name}.parquet")))


class Store:
    def __init__(self, root: str, name: str) -> None:
        self.name = name
        self.backend = Location.of(root).series(name)
        self.location = f"{self.backend.root}/{name}"

    @property
    def own_folders(self) -> list[str]:
        """Those in which no input is sought."""
        return [self.location, f"{self.backend.root}/{ASIDE}"]

    def report_location(self, date: dt.date) -> str | None:
        """Return the path or URI of a night's report, if the night is stored."""
        commit = self.backend.find(date)
        return f"{self.backend.root}/{commit.folder}/{REPORT_FILE}" if commit else None

    def read(self, name: str) -> bytes | None:
        """Return a file beside the nights."""
        return self.backend.read(f"{self.name}/{name}")

    def check(self) -> bool:
        """Refuse a store that this version can't read, or that is someone else's. Return whether it exists yet."""
        marker = self.read(STORE_FILE)
        if marker is None:
            foreign = [f"date={date}" for date in self.dates()]
            if self.read(HISTORY_FILE) is not None:
                foreign.append(HISTORY_FILE)
            marker = self.read(STORE_FILE)  # it is written before those, if another run has just begun the store
            if marker is None and foreign:
                raise InputError(
                    f"{self.location} has {foreign[0]} but no {STORE_FILE}, so it isn't a store of Discordant's.",
                    "Choose another store or name.",
                )
        if marker is None:
            return False
        location = f"{self.location}/{STORE_FILE}"
        try:
            version = int(json.loads(marker)["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{location} is damaged.", "Restore it; it holds the store's format_version.") from None
        if version > STORE_VERSION:
            raise NewerStoreError(location, version, STORE_VERSION)
        return True

    def create(self) -> None:
        """Mark the folder as a store, unless it is one."""
        if not self.check():
            self.backend.write({f"{self.name}/{STORE_FILE}": b'{"format_version": 1}\n'})

    def upgrade(self) -> None:
        """Give the store the latest format version, before samples or nights are removed from it."""
        marker = b'{"format_version": %d}\n' % STORE_VERSION
        if not self.check() or self.read(STORE_FILE) != marker:
            self.backend.write({f"{self.name}/{STORE_FILE}": marker})

    def forgotten(self) -> Forgotten:
        """Return what must never be stored again."""
        names = self.backend.files(f"{self.name}/forgotten")
        marks = (name for name in names if re.fullmatch("[0-9a-f]{64}", name))
        return Forgotten(frozenset(_by_date(names, "%Y-%m-%d")), frozenset(marks))

    def forget(self, marks: Iterable[dt.date | str]) -> None:
        """Note dates, or the marks of ids. Each is a file, so that two runs never overwrite each other's."""
        self.upgrade()
        self.backend.write({f"{self.name}/forgotten/{mark}": b"" for mark in marks})

    def dates(self) -> list[dt.date]:
        """Return the stored nights' dates, in order."""
        return sorted(self.backend.versions())

    def night(self, date: dt.date) -> StoredNight | None:
        """Open a night, or return None if there is none. Raise `DamagedNightError` if its record isn't whole."""
        while commit := self.backend.find(date):
            try:
                return self._open(date, commit)
            except (DamagedNightError, NightReplacedError):
                if self.backend.find(date) == commit:
                    raise
        return None

    def _open(self, date: dt.date, commit: Commit) -> StoredNight:
        location = f"{self.backend.root}/{commit.folder}/{RUN_FILE}"
        try:
            values = json.loads(self.backend.read(f"{commit.folder}/{RUN_FILE}") or b"")
            if int(values["format_version"]) > FORMAT_VERSION:
                raise NewerStoreError(location, values["format_version"], FORMAT_VERSION)
            night = StoredNight(self, commit, NightRecord.model_validate(values))
        except NewerStoreError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DamagedNightError(location) from None
        if CHECKSUM in values:
            is_whole = values.pop(CHECKSUM) == digest(values)
        else:  # The first release wrote none. A key that is unknown here may be that of one, damaged.
            is_whole = not night.record.model_extra and night.has_samples
        if not is_whole or night.date != date:
            raise DamagedNightError(location)
        return night

    def checked_blocks(self, date: dt.date, commit: Commit, name: str, expected: str | None) -> Iterator[bytes]:
        """Yield a file of a night. If it hasn't the digest `expected`, an error follows its last block."""
        hasher = hashlib.sha256()
        for block in self.backend.blocks(f"{commit.folder}/{name}"):
            hasher.update(block)
            yield block
        if hasher.hexdigest() == expected:
            return
        if self.backend.find(date) != commit:
            raise NightReplacedError(f"another run replaced the night of {date} while it was being read")
        raise DamagedNightError(f"{self.backend.root}/{commit.folder}/{name}")

    def put_night(self, date: dt.date, files: Mapping[str, bytes | Path], check: Callable[[], Checked]) -> Checked:
        """Store a night whole, and return what `check` does.

        `check` may refuse to replace the stored night. It is asked again if another run gets there first.
        """
        self.create()
        record = files[RUN_FILE]
        assert isinstance(record, bytes)
        values = json.loads(record)
        files = {**files, RUN_FILE: json.dumps(values | {CHECKSUM: digest(values)}, indent=2).encode() + b"\n"}
        while True:
            replaces = self.backend.find(date)
            try:
                night = self.night(date)  # refuses to replace what a newer version wrote
                obsolete = list(night.record.files) if night else []
            except DamagedNightError:
                obsolete = [f"{name}.parquet" for name in OPTIONAL_TABLES.split()]
            checked = check()
            if self.backend.commit(date, files, replaces, obsolete):
                break
        with reported(f"The night of {date} is stored, but a note that it waited for labels may stay"):
            if self.pending(date):
                self.backend.remove([f"{self.name}/pending/{date}.json"])
        return checked

    def pending_versions(self) -> dict[dt.date, str]:
        """Return the version of each pending night's note."""
        return _by_date(self.backend.files(f"{self.name}/pending"), "%Y-%m-%d.json")

    def pending(self, date: dt.date) -> Pending | None:
        """Return a pending night's note. A damaged one still says that its night wants another look."""
        if (content := self.read(f"pending/{date}.json")) is None:
            return None
        try:
            note = dict(json.loads(content))
            models, versions = tuple(map(str, note.get("models", ()))), dict(note.get("versions", {}))
            return Pending(date, float(note["label_coverage"]), bool(note["final"]), models, versions)
        except (ValueError, KeyError, TypeError):
            return Pending(date, 0.0, final=False)

    def put_pending(self, pending: Pending) -> None:
        """Note that a night waits for its labels."""
        self.create()
        note = {"date": str(pending.date), "label_coverage": pending.coverage, "final": pending.final}
        content = json.dumps(note | {"models": pending.models, "versions": pending.versions}).encode() + b"\n"
        self.backend.write({f"{self.name}/pending/{pending.date}.json": content})

    def claim_alert(self, text: str) -> bool:
        """Return true only the first time that any run asks with this text."""
        return self.backend.claim(f"{self.name}/alerts/{digest(text)}.txt", f"{text}\n".encode())

    def read_aside(self, name: str) -> bytes | None:
        """Read a file that only saves time, and may be lost."""
        return self.backend.read(f"{ASIDE}/{self.name}/{name}")

    def write_aside(self, files: Mapping[str, bytes]) -> None:
        """Write files that only save time. A failure is reported, and stops nothing."""
        with reported("The next run will take longer, as a cache wasn't saved"):
            self.backend.write({f"{ASIDE}/{self.name}/{name}": content for name, content in files.items()})

    def remove_aside(self, names: Iterable[str]) -> None:
        """Remove files that only save time."""
        self.backend.remove([f"{ASIDE}/{self.name}/{name}" for name in names])

    def put_files(self, files: Mapping[str, bytes], optional: Sequence[str]) -> None:
        """Replace the history and its figures. A file is Discordant's if it has the mark, or the page shows it."""
        self.create()
        page = (self.read(HISTORY_FILE) or b"").decode(errors="replace")
        shown = re.findall(r"\]\((figures/(?:history|cumulative)-\d+\.svg)\)", page)
        for name in files.keys() - {HISTORY_FILE, *shown}:
            if (present := self.read(name)) is not None and MARK.encode() not in present:
                raise InputError(
                    f"Discordant didn't write {self.location}/{name}, which the history would replace.",
                    "Move that file away, and run this again.",
                )
        self.backend.write({f"{self.name}/{name}": content for name, content in files.items()})
        stale = [name for name in shown if name not in files]
        stale += [name for name in optional if name not in files and MARK.encode() in (self.read(name) or b"")]
        with reported(f"{listed(stale)} of {self.location} no longer belong to its history, but stay"):
            self.backend.remove([f"{self.name}/{name}" for name in stale])


def _by_date(files: Mapping[str, str], pattern: str) -> dict[dt.date, str]:
    """Return the versions of those files whose names are dates."""
    found = {}
    for name, version in sorted(files.items()):
        with suppress(ValueError):
            found[dt.datetime.strptime(name, pattern).date()] = version
    return found
