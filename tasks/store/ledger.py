"""The dates that a series has ever stored, and those whose files it refused.

Without it, a night that is removed or refused would look like one that never was.
"""

import datetime as dt
import json
from collections.abc import Set
from contextlib import suppress

import polars as pl

from discordant.tasks.io.output import CUMULATIVE_FILE
from discordant.tasks.store.series import Store

LEDGER_FILE = "discordant-dates.json"


def read_ledger(store: Store) -> tuple[set[dt.date], set[dt.date]]:
    """Return the dates ever stored, and those that had files but have never been stored.

    Where the ledger is absent or damaged, as in a store of 0.1, the pool's table has the dates that count.
    """
    with suppress(ValueError, KeyError, TypeError):
        ledger = json.loads(store.read(LEDGER_FILE) or b"")
        stored, refused = ledger["dates"], ledger.get("refused", ())
        return set(map(dt.date.fromisoformat, stored)), set(map(dt.date.fromisoformat, refused))
    with suppress(pl.exceptions.PolarsError, OSError):
        rows = pl.read_parquet(store.read(CUMULATIVE_FILE) or b"", columns=["date", "model", "n"])
        return set(rows.group_by("model", "n").agg(pl.col("date").min())["date"]), set()  # others added no samples
    return set(), set()


def extend_ledger(store: Store, stored: Set[dt.date], refused: Set[dt.date]) -> None:
    """Add dates to the ledger."""
    were_stored, were_refused = read_ledger(store)
    ledger = {"dates": were_stored | stored, "refused": (were_refused | refused) - were_stored - stored}
    content = json.dumps({key: sorted(map(str, dates)) for key, dates in ledger.items()}, indent=0).encode() + b"\n"
    if content != store.read(LEDGER_FILE):
        store.backend.write({f"{store.name}/{LEDGER_FILE}": content})
