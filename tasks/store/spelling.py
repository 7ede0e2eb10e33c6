"""One test set whose ids are spelled in two ways, such as `7` and `7.0`, has two digests.

So may one from which a sample was erased. This tells that it is one test set.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import polars as pl

from discordant.tasks.align.index import Index
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.columns import FINGERPRINT
from discordant.tasks.read.id_keys import id_key
from discordant.tasks.read.values import as_text
from discordant.tasks.results.history import NightSummary
from discordant.tasks.store.copies import Outcomes
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.outcomes import fetch_outcomes
from discordant.tasks.store.series import DamagedNightError, Store

Checksums = tuple[int, int]  # of the ids as written, and of each id's key with its truth


def has_same_samples(outcomes: Outcomes, index: Index, store: Store) -> bool:
    """Tell whether a stored test set is tonight's, in spite of another digest."""
    if FINGERPRINT in index.columns:
        return False  # the other digest may be that of other documents

    def tonight() -> Iterator[pl.DataFrame]:
        for rows in index.spans():
            ids = index.frame(rows, ["id"])
            yield ids.with_columns(label=index.restore_truth(rows)) if index.spec.truths else ids

    return _are_one(_of_stored(outcomes), _checksums(tonight()), bool(store.forgotten().ids))


def in_one_spelling(work: WorkFolder, index: SeriesIndex) -> list[NightSummary]:
    """Return the nights, each with the test set of the one before if it only spells that another way."""

    def checksums(night: NightSummary) -> Checksums | None:
        key = f"{night.test_set} {night.erased} {pl.__version__}"
        with suppress(DamagedNightError):
            if key not in index.checksums and night.outcomes and (stored := index.store.night(night.date)):
                index.checksums[key] = _of_stored(fetch_outcomes(work, stored))
        return index.checksums.get(key)

    nights, first_spelling = list(index.nights.values()), dict[str, str]()
    for before, night in pairwise(nights):
        if night.in_pool or night.test_set == before.test_set or night.test_set in first_spelling:
            continue
        if night.samples + night.dropped == before.samples + before.dropped:
            ours, theirs = checksums(night), checksums(before)
            if ours and theirs and _are_one(ours, theirs, bool(index.forgotten.ids)):
                first_spelling[night.test_set] = first_spelling.setdefault(before.test_set, before.test_set)
    return [night._replace(test_set=first_spelling.get(night.test_set, night.test_set)) for night in nights]


def _are_one(one: Checksums, other: Checksums, has_erasures: bool) -> bool:
    """Without a cause for the two digests, they differ by something that isn't stored."""
    return one[1] == other[1] and (one[0] != other[0] or has_erasures)


def _of_stored(outcomes: Outcomes) -> Checksums:
    return _checksums(
        replace(outcomes, columns=[name for name in ("id", "label", FINGERPRINT) if name in outcomes.columns]).batches()
    )


def _checksums(batches: Iterable[pl.DataFrame]) -> Checksums:
    """Sum hashes, so that the order of the rows doesn't matter."""
    of_ids = of_samples = 0
    for batch in batches:
        truth = [as_text(pl.col("label"), batch.schema["label"]).alias("label")] if "label" in batch.columns else []
        of_ids += int(batch["id"].hash().to_numpy().sum())
        of_samples += int(batch.select(id_key(), *truth, pl.col(f"^{FINGERPRINT}$")).hash_rows().to_numpy().sum())
    return of_ids % 2**64, of_samples % 2**64
