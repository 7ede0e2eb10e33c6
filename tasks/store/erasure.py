"""Taking samples out of stored nights, and keeping forgotten ones out of new nights."""

import datetime as dt
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.tasks.align.ids import readable
from discordant.tasks.align.tables import ReadTables
from discordant.tasks.io.backend import OUTCOMES_FILE, RUN_FILE
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.store.ledger import read_ledger
from discordant.tasks.store.narrowing import KEY, KeyFilter, distinct_keys, narrow
from discordant.tasks.store.outcomes import fetch_outcomes
from discordant.tasks.store.series import CHECKSUM, DamagedNightError, NightReplacedError, Store, StoredNight

QUOTED_IDS = re.compile(r" \(ids? ([^)]*)\)")  # in a warning
OWN_FILES = r"\w+\.(parquet|csv|tex)|run\.json|(report|summary)\.(md|html)|junit\.xml|figures/[\w-]+\.svg"
WITH_IDS = r"(outcomes|samples|found_examples|label_errors)\.(parquet|csv)|run\.json|(report|summary)\.(md|html)"


@dataclass(frozen=True)
class Trimmed:
    """What is left of a night, from which its files are made anew."""

    tables: dict[str, pl.DataFrame]
    run: dict[str, Any]
    outcomes: Path | None
    erased: Sequence[str] = ()  # the keys that it held


def typed_keys(ids: pl.Series) -> pl.Series:
    """Return the keys of ids, as reports write them. The parts of an id may be written that way too."""
    return readable(id_keys(ids.str.replace_all(" / ", ID_SEPARATOR, literal=True)))


def mark_of(store: Store, key: str) -> str:
    """Return what stands for a forgotten id. It tells the id only to somebody who can guess it."""
    return hashlib.sha256(f"{store.name}\0{key}".encode()).hexdigest()


def without_forgotten(
    work: WorkFolder, store: Store, marks: Collection[str], read: ReadTables, shared_labels: bool
) -> ReadTables:
    """Return a night's tables without the forgotten samples. `shared_labels` hold other nights' samples too."""
    if not marks:
        return read
    if any(table.by_position for table in read.models):
        raise InputError("samples were forgotten by their ids, and this night has none.", "Add a column of ids.")
    keys = distinct_keys([*read.models, *([] if shared_labels or not read.labels else [read.labels])])
    found = keys.filter(pl.Series([mark_of(store, key) in marks for key in typed_keys(keys[KEY])], dtype=pl.Boolean))
    if found.is_empty():
        return read
    others = KeyFilter(found.lazy(), ("forgotten", sorted(found[KEY])), "anti")
    models = [narrow(work, table, others) for table in read.models]
    return replace(read, models=models, labels=read.labels and narrow(work, read.labels, others))


def require_ids(night: StoredNight) -> None:
    """Refuse to forget a sample by its place."""
    if night.record.data.aligned_by == "position":
        raise InputError(f"the samples of {night.date} have no ids.", "Remove whole nights with forget --date.")


def require_known(store: Store, dates: Iterable[dt.date]) -> None:
    """Refuse a date of which the store has never heard, which is likelier a slip than a wish."""
    known = {*store.dates(), *store.pending_versions(), *store.forgotten().dates}.union(*read_ledger(store))
    if unknown := [date for date in dates if date not in known]:
        raise InputError(f"{store.location} has no night of {listed(unknown)}.", "Check the date. Nothing was removed.")


def without_samples(night: StoredNight) -> Trimmed:
    """Return a night without any table of single samples."""
    tables, run = _contents(night)
    return Trimmed({name: table for name, table in tables.items() if "id" not in table.columns}, run, None)


def without_ids(work: WorkFolder, night: StoredNight, keys: Collection[str]) -> Trimmed | None:
    """Return a night without the samples of these keys, or None if it has none. Its figures stay as they are."""
    if not night.has_samples:
        return None
    require_ids(night)
    (copy,) = fetch_outcomes(work, night).nights
    key = pl.col("id").map_batches(typed_keys, pl.String, is_elementwise=True)
    held = copy.rows.select(key).filter(pl.col("id").is_in(list(keys))).collect()["id"].to_list()
    quoted = {
        text for warning in night.record.warnings for ids in QUOTED_IDS.findall(warning) for text in ids.split(", ")
    }
    if not (erased := sorted({*held, *(set(keys) & set(typed_keys(pl.Series(list(quoted), dtype=pl.String))))})):
        return None
    tables, run = _contents(night)
    stays, outcomes = ~key.is_in(list(keys)), work.scratch() / OUTCOMES_FILE
    pl.scan_parquet(copy.path, glob=False, hive_partitioning=False).filter(stays).sink_parquet(outcomes)
    if held:
        run["night"]["erased"] = night.facts.erased + len(held)
        run["warnings"].append(
            f"The figures include {counted(len(held), 'sample')} that the store has since forgotten."
        )
    tables = {name: table.filter(stays) if "id" in table.columns else table for name, table in tables.items()}
    return Trimmed(tables, run, outcomes, erased)


def _contents(night: StoredNight) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    """Return a night's tables, and its record as it was written but for the ids that its warnings quote."""
    content = night.store.backend.read(f"{night.commit.folder}/{RUN_FILE}")
    check_unchanged(night)
    run = json.loads(content or b"")
    run.pop(CHECKSUM, None)
    for name in {"warnings", "verdict_warnings"} & run.keys():
        run[name] = [QUOTED_IDS.sub("", warning) for warning in run[name]]
    names = [name.removesuffix(".parquet") for name in night.record.files if name.endswith(".parquet")]
    return {name: night.table(name) for name in names if name != "outcomes"}, run


def check_unchanged(night: StoredNight) -> None:
    """Raise unless the night is still the stored one."""
    if night.store.backend.find(night.date) != night.commit:
        raise NightReplacedError(f"another run replaced the night of {night.date} while it was being rewritten")


def files_of(store: Store, date: dt.date) -> list[str]:
    """Return the files that Discordant wrote into a night. If its record is damaged, their names must tell."""
    with suppress(DamagedNightError):
        night = store.night(date)
        return [RUN_FILE, *night.record.files] if night else []
    commit = store.backend.find(date)
    folder = commit.folder if commit else ""
    names = [*store.backend.files(folder), *(f"figures/{name}" for name in store.backend.files(f"{folder}/figures"))]
    return [name for name in dict.fromkeys(names) if commit and re.fullmatch(OWN_FILES, name)]


def remove_night(store: Store, date: dt.date) -> None:
    """Remove a night with all that was noted of it."""
    if commit := store.backend.find(date):
        store.backend.withdraw(date, commit, files_of(store, date))
    store.backend.remove([f"{store.name}/pending/{date}.json"])
    store.remove_aside([f"etags/{date}.json", f"ids/{date}"])
    store.backend.sweep(rf"date={date}/\w+/({OWN_FILES})")


def remove_leftovers(store: Store) -> None:
    """Remove whatever a killed run left that may hold ids."""
    store.backend.sweep(rf"date=[\d-]+/\w+/({WITH_IDS})")
