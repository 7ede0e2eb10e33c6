"""The stored samples of a pool's nights."""

import datetime as dt
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.units import UNIT_NAMES
from discordant.tasks.results.history import NightSummary
from discordant.tasks.store import repeats
from discordant.tasks.store.backend import Commit
from discordant.tasks.store.copies import NightCopy, Outcomes
from discordant.tasks.store.outcomes import attribute_column, of_models
from discordant.tasks.store.record import OUTCOMES_FILE
from discordant.tasks.store.series import Store

DOWNLOADS = 8
HELD_BYTES = 2**27  # of small nights, which every look reads again; those beyond stay in scratch files


class OutcomeReader:
    """The stored samples of nights, each fetched once in a run."""

    def __init__(self, store: Store, work: WorkFolder) -> None:
        self._store, self._work = store, work
        self._copies: dict[str, NightCopy] = {}
        self._held_bytes = 0.0

    def read(self, nights: Sequence[NightSummary]) -> list[NightCopy]:
        """Return the nights' outcomes, and fetch those that haven't been read yet."""
        unread = [night for night in nights if night.outcomes not in self._copies]
        with ThreadPoolExecutor(DOWNLOADS) as threads:
            list(threads.map(self._fetch, unread))
        return [self._copies[night.outcomes] for night in nights]

    def _fetch(self, night: NightSummary) -> None:
        commit = Commit(night.folder, night.version)
        blocks = self._store.checked_blocks(night.date, commit, OUTCOMES_FILE, night.outcomes)
        copy = NightCopy(self._work, blocks, night.outcomes, may_hold=self._held_bytes < HELD_BYTES)
        self._copies[night.outcomes] = copy
        self._held_bytes += copy.held_bytes

    def pooled(self, nights: Sequence[NightSummary], models: Sequence[str], attributes: Sequence[str]) -> Outcomes:
        """Return some models' outcomes on all the nights, each of which must have the same columns as the latest."""
        *earlier, latest = nights
        copies = self.read(nights)
        self.refuse_repeats(latest.date, copies[-1].batches(["id"]), copies[-1].size, earlier)
        present = of_models(copies[-1].schema.names(), models)
        # A column of units that was read unasked is used where all nights have it.
        shared = set.intersection(*(set(copy.schema) for copy in copies))
        present = [name for name in present if name in shared or name not in map(attribute_column, UNIT_NAMES)]
        wanted = list(dict.fromkeys([*present, *map(attribute_column, attributes)]))
        for night, copy in zip(nights, copies, strict=True):
            if lacking := set(wanted) - set(copy.schema):
                raise InputError(
                    f"the night of {night.date} was stored without {listed(sorted(lacking))}.",
                    "Backfill the pool's nights with today's settings and --force, or begin a new pool with since.",
                )
        return Outcomes("the pool", copies, wanted)

    def refuse_repeats(
        self, date: dt.date, ids: Iterable[pl.DataFrame], size: int, others: Sequence[NightSummary]
    ) -> None:
        """Refuse a night that shares samples with the `others`. `ids` are the batches of its `size` ids."""
        earlier = {night.date: copy.batches(["id"]) for night, copy in zip(others, self.read(others), strict=True)}
        repeats.refuse_repeats(self._work, date, ids, size, earlier)
