"""The pool's check that no sample counts twice."""

import datetime as dt
from collections.abc import Iterable, Mapping

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import spans
from discordant.tasks.align.ids import first_ids, show_ids
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.id_keys import KEY
from discordant.tasks.store.batches import by_key, joined


class RepeatedSamplesError(InputError):
    """A night has samples that the pool holds already."""


def refuse_repeats(
    work: WorkFolder,
    date: dt.date,
    ids: Iterable[pl.DataFrame],
    size: int,
    others: Mapping[dt.date, Iterable[pl.DataFrame]],
) -> None:
    """Refuse a night of `size` samples that shares any with the `others`. Each night is batches of its column `id`.

    Memory holds one span of the night's ids and one of the others', however many nights there are.
    """
    if not others:
        return
    shards = len(spans(size))
    seen = joined(batch.with_columns(night=pl.lit(night)) for night, batches in others.items() for batch in batches)
    count, examples, dates = 0, list[str](), set[dt.date]()
    for of_tonight, earlier in zip(by_key(work, ids, shards), by_key(work, seen, shards), strict=True):
        tonight = fresh = pl.concat([pl.DataFrame(schema={"id": pl.String, KEY: pl.String}), *of_tonight])
        for batch in earlier:
            if len(found := batch.join(tonight, on=KEY, how="semi")):
                dates.update(found["night"].unique())
                fresh = fresh.join(found, on=KEY, how="anti")
        if len(fresh) < len(tonight):
            count += len(tonight) - len(fresh)
            examples += first_ids(tonight.join(fresh, on=KEY, how="anti")["id"])
    if count:
        raise RepeatedSamplesError(
            f"{counted(count, 'sample')} of the night of {date} (ids {show_ids(pl.Series(sorted(examples)), count)}) "
            f"would count twice: they are in the pool from {listed(sorted(dates), most=3)}.",
            "If it is one test set every night, leave out accumulate. If ids start anew each day, list a column with "
            "the day in id_column too. If a few samples recur, remove them from the later night. To begin a new pool, "
            f"set since = {max(date, *dates)}.",
        )
