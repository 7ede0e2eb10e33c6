"""Finding damage without reading every night: each run notes how the nights looked, so that a change shows."""

import datetime as dt
import json
from collections.abc import Mapping
from contextlib import suppress

from discordant.tasks.io.digests import digest
from discordant.tasks.store.series import DamagedNightError, NightReplacedError, Store

SEEN_FILE = "seen"
MOST_CHECKED = 3  # of the changed nights, the latest. In a store that was copied, all have changed

Versions = Mapping[dt.date, str]


def damaged_since_seen(store: Store, versions: Versions) -> list[dt.date]:
    """Return the nights that are damaged, among the latest of those that are new or changed since the last run."""
    before = _read(store)
    return _damaged(store, [key for key, look in _looks(store, versions).items() if before.get(key) != look])


def note_seen(store: Store, versions: Versions) -> bytes:
    """Return how the nights look now. One that has changed keeps its former look unless it is whole."""
    before, now = _read(store), _looks(store, versions)
    damaged = _damaged(store, [key for key, look in now.items() if before.get(key, look) != look])
    return json.dumps(now | {key: before[key] for key in now.keys() & before.keys() if _date(key) in damaged}).encode()


def _looks(store: Store, versions: Versions) -> dict[str, str]:
    """Return a short digest of each night's version, and one of the listing of the last night's files."""
    looks: dict[str, object] = {str(date): version for date, version in versions.items()}
    if versions and (last := store.backend.find(max(versions))):
        looks[f"{max(versions)} files"] = store.backend.files(last.folder)
    return {key: digest(look)[:8] for key, look in looks.items()}


def _read(store: Store) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(store.read_aside(SEEN_FILE) or b""))
    return {}


def _date(key: str) -> dt.date:
    return dt.date.fromisoformat(key.removesuffix(" files"))


def _damaged(store: Store, keys: list[str]) -> list[dt.date]:
    damaged = []
    for date in sorted(set(map(_date, keys)))[-MOST_CHECKED:]:
        try:
            with suppress(NightReplacedError):
                if night := store.night(date):
                    night.check_files()
        except DamagedNightError:
            damaged.append(date)
    return damaged
