"""Whether a stored night is still what running it would give.

Only the user's side counts: the content of the inputs, the settings that they chose, and the stored baselines.
Discordant's version, the machine, and where the files lie do not.
"""

import datetime as dt
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from discordant.configs.nightly import SeriesOptions
from discordant.configs.reading import ReadOptions
from discordant.tasks.io.cache import Cache
from discordant.tasks.io.digests import digest
from discordant.tasks.io.location import Location
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.selection import NO_ROWS, is_selected, select_rows, stamp_of
from discordant.tasks.read.sources.partitions import folder_digests
from discordant.tasks.read.table import Source
from discordant.tasks.store.baselines import describe_sources, find_sources
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.retention import needed_dates
from discordant.tasks.store.series import DamagedNightError, Store, StoredNight

AnySource = Source | FrameSource | None


class InputDigests:
    """Of one night's files. They are noted with their ETags or their table's version, so each is read only once."""

    def __init__(
        self,
        store: Store,
        date: dt.date,
        predictions: Sequence[AnySource],
        labels: AnySource,
        costs: AnySource,
        definitions: Mapping[str, str],
        reading: ReadOptions,
        work: Cache,
    ) -> None:
        self._store, self._name = store, f"etags/{date}.json"
        self._noted: dict[str, str] = {}
        self._now: dict[str, str] = {}
        with suppress(ValueError, TypeError):
            self._noted = dict(json.loads(store.read_aside(self._name) or b"{}"))
        selected = partial(self._selected, reading, work)
        named = [(source.name, selected(source) or self._of(source)) for source in predictions if source]
        self.empty = {name for name, files in named if files == [NO_ROWS]}  # as absent as a file that wasn't written
        named = [(name, files) for name, files in named if name not in self.empty]
        rest = [selected(labels) or self._of(labels), self._of(costs)]
        # A prediction file's name counts too, since it can name a model.
        self.whole = digest(named, rest, definitions) if definitions else digest(named, rest)
        contents = [files for files in [*(files for _, files in named), *rest] if files]
        self.each = [files[0] if len(files) == 1 else digest(files) for files in contents]  # as a record has them
        self.each += definitions.values()

    def _selected(self, reading: ReadOptions, work: Cache, source: AnySource) -> list[str]:
        """Return the digest of the rows that a condition or a query selects, if one does."""
        if not isinstance(source, Source) or not is_selected(source, reading):
            return []
        key = digest(stamp_of(source), source.day and asdict(source.day), reading.for_readers().model_dump(mode="json"))
        rows = self._noted[key] if key in self._noted else select_rows(work, source, reading).facts.digest
        if not source.query:
            self._now[key] = rows
        return [rows] if rows else []

    def _of(self, source: AnySource) -> list[str]:
        assert not isinstance(source, FrameSource)
        if source and source.stamp:
            return [source.stamp]
        digests = []
        for location in map(Location.of, source.files if source else ()):
            key = f"{tag} {location}" if (tag := location.etag()) else ""
            digests.append(self._noted.get(key) or location.digest())
            if key:
                self._now[key] = digests[-1]
        return [*digests, *folder_digests(source)] if source else []

    def remember(self) -> None:
        """Save the digests by their ETags, for the next run."""
        if self._now != self._noted:
            self._store.write_aside({self._name: json.dumps(self._now).encode()})
            self._noted = dict(self._now)


def has_same_settings(night: StoredNight, options: SeriesOptions) -> bool:
    """Return whether the night was judged under today's settings."""
    return night.facts.chosen_settings == options.on(night.date).chosen and night.facts.looks == options.chances_to_fail


def reason_to_run(index: SeriesIndex, date: dt.date, options: SeriesOptions, inputs: InputDigests) -> str | None:
    """Return why the night must be run, or None if the stored one is unchanged."""
    try:
        if not (night := index.store.night(date)):
            return "new"
        night.check_files()
    except DamagedNightError:
        return "damaged in the store"
    if night.facts.inputs != inputs.whole:
        return "inputs changed"
    if not has_same_settings(night, options):
        return "settings changed"
    if not night.has_samples:
        index.refresh()
        return "its samples are needed again" if date in needed_dates(index, options) else None
    sources = find_sources(index, options.on(date).baseline, date, night.facts.models)
    return "baseline changed" if describe_sources(sources) != night.facts.stored_baselines else None


def only_lost_inputs(night: StoredNight, options: SeriesOptions, inputs: InputDigests) -> bool:
    """Return whether files are gone since the night was stored, while nothing else has changed."""
    then = list(night.record.inputs.values())
    return has_same_settings(night, options) and len(inputs.each) < len(then) and set(inputs.each) <= set(then)
