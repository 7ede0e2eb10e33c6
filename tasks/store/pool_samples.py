"""The stored samples of a pool's nights, and the check that none of them counts twice."""

import datetime as dt
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.version import VERSION
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Array
from discordant.tasks.align.ids import first_ids, show_ids
from discordant.tasks.io.backend import OUTCOMES_FILE, Commit
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.digests import digest
from discordant.tasks.read.id_keys import KEY, id_key, with_keys
from discordant.tasks.read.units import UNIT_NAMES
from discordant.tasks.results.history import NightSummary
from discordant.tasks.store.copies import NightCopy, Outcomes
from discordant.tasks.store.outcomes import attribute_column, of_models
from discordant.tasks.store.series import Store

DOWNLOADS = 8
HELD_BYTES = 2**27  # of hashes, which a backfill needs again for each night

Ids = Callable[[], Iterable[pl.DataFrame]]  # gives the batches of a night's column `id`


class RepeatedSamplesError(InputError):
    """A night has samples that the pool holds already."""


class OutcomeReader:
    """The stored samples of nights, each fetched once in a run, and only if it is needed."""

    def __init__(self, store: Store, work: WorkFolder) -> None:
        self._store, self._work = store, work
        self._copies: dict[str, NightCopy] = {}
        self._hashes: dict[str, Array] = {}
        self._held_bytes = 0

    def copy(self, night: NightSummary) -> NightCopy:
        """Return a night's outcomes."""
        if night.outcomes not in self._copies:
            commit = Commit(night.folder, night.version)
            blocks = self._store.checked_blocks(night.date, commit, OUTCOMES_FILE, night.outcomes)
            self._copies[night.outcomes] = NightCopy(self._work, blocks, night.outcomes)
        return self._copies[night.outcomes]

    def ids(self, night: NightSummary) -> Ids:
        """Return a function that reads a night's ids."""
        return lambda: Outcomes("", [self.copy(night)], ["id"]).batches()

    def pooled(self, nights: Sequence[NightSummary], models: Sequence[str], attributes: Sequence[str]) -> Outcomes:
        """Return some models' outcomes on all the nights, each of which must have the same columns as the latest."""
        with ThreadPoolExecutor(DOWNLOADS) as threads:
            copies = list(threads.map(self.copy, nights))
        present = of_models(copies[-1].schema.names(), models)
        # A column of units that was read unasked is used where all nights have it.
        unshared = set(map(attribute_column, UNIT_NAMES)) - set.intersection(*(set(copy.schema) for copy in copies))
        wanted = [*(name for name in present if name not in unshared), *map(attribute_column, attributes)]
        for night, copy in zip(nights, copies, strict=True):
            if lacking := set(wanted) - set(copy.schema):
                raise InputError(
                    f"the night of {night.date} was stored without {listed(sorted(lacking))}.",
                    "Backfill the pool's nights with today's settings and --force, or begin a new pool with since.",
                )
        return Outcomes("the pool", copies, list(dict.fromkeys(wanted)))

    def hashes(self, night: NightSummary) -> Array:
        """Return the sorted hashes of a night's ids. They are kept beside the store, so its samples are read once."""
        if (hashes := self._hashes.get(night.outcomes)) is not None:
            return hashes
        name, key = f"ids/{night.date}", digest(night.outcomes, VERSION, pl.__version__).encode()
        header, _, content = (self._store.read_aside(name) or b"").partition(b"\n")
        if header != b"%s %d" % (key, zlib.crc32(content)):
            content = hash_ids(self.ids(night)).tobytes()
            self._store.write_aside({name: b"%s %d\n%s" % (key, zlib.crc32(content), content)})
        hashes = np.frombuffer(content, "<u8")
        if self._held_bytes + len(content) <= HELD_BYTES:
            self._hashes[night.outcomes] = hashes
            self._held_bytes += len(content)
        return hashes

    def refuse_repeats(self, date: dt.date, ids: Ids, hashes: Array, others: Sequence[NightSummary]) -> None:
        """Refuse a night that shares samples with the `others`. Only nights that share a hash with it are read."""
        # A table of the hashes' first bits rules out most of another night's at a glance.
        bits = min(len(hashes).bit_length() + 6, 28)
        begins = np.zeros(1 << bits, bool)
        begins[hashes >> (64 - bits)] = True

        def shares_a_hash(night: NightSummary) -> bool:
            theirs = self.hashes(night)
            theirs = theirs[begins.take((theirs >> (64 - bits)).view(np.int64))]
            return bool((hashes.take(np.searchsorted(hashes, theirs), mode="clip") == theirs).any())

        with ThreadPoolExecutor(DOWNLOADS) as threads:
            unread = [night for night in others if night.outcomes not in self._hashes]
            found = dict(zip((night.date for night in unread), threads.map(shares_a_hash, unread), strict=True))
        alike = [night for night in others if (found[night.date] if night.date in found else shares_a_hash(night))]
        refuse_repeats(date, ids, {night.date: self.copy(night).rows.select("id") for night in alike})


def hash_ids(ids: Ids) -> Array:
    """Return the hashes of the ids' keys, in order. They differ between versions of Polars."""
    hashes = np.concatenate([batch.select(id_key().hash()).to_series().to_numpy() for batch in ids()], dtype="<u8")
    hashes.sort()
    return hashes


def refuse_repeats(date: dt.date, ids: Ids, others: Mapping[dt.date, pl.LazyFrame]) -> None:
    """Refuse a night that shares ids with the `others`. Memory holds one batch of its ids."""
    if not others:
        return
    seen = pl.concat(rows.select(id_key().alias(KEY), night=pl.lit(night)) for night, rows in others.items())
    count, examples, dates = 0, list[str](), set[dt.date]()
    for batch in map(with_keys, ids()):
        found = seen.join(batch.lazy(), on=KEY, how="semi").group_by(KEY).agg(pl.col("night").unique()).collect()
        dates.update(found["night"].explode().unique())
        count += len(found)
        examples += first_ids(batch.join(found, on=KEY, how="semi")["id"])
    if count:
        raise RepeatedSamplesError(
            f"{counted(count, 'sample')} of the night of {date} (ids {show_ids(pl.Series(sorted(examples)), count)}) "
            f"would count twice: they are in the pool from {listed(sorted(dates), most=3)}.",
            "If it is one test set every night, leave out accumulate. If ids start anew each day, list a column with "
            "the day in id_column too. If a few samples recur, remove them from the later night. To begin a new pool, "
            f"set since = {max(date, *dates)}.",
        )
