"""The stored nights as a series: a little of each, the stretches that share a test set, and the regressions."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from discordant.configs.nightly import PREVIOUS
from discordant.tasks.store.baselines import is_outdated
from discordant.tasks.store.series import DamagedNightError, Store, StoredNight

WORSE = ("fail", "behind")
CLEARED = ("pass", "ahead", "can't be told apart")


@dataclass(frozen=True, slots=True)
class Point:
    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Summary:
    """All that the history needs of one night."""

    date: dt.date
    test_set: str
    samples: int
    dropped: int
    baseline: str | None  # as the settings name it
    baselines: Mapping[str, str]  # each candidate's
    models: Mapping[str, str]  # the digest of each one's results
    verdict: str | None
    verdicts: Mapping[str, str]
    metrics: Sequence[Mapping[str, Any]]
    points: Mapping[tuple[str, str], Point]  # by metric and model
    worst: Mapping[str, Mapping[str, Any]]  # for each model that is worse than its baseline, the row that says so
    outdated: bool


@dataclass(frozen=True)
class Regression:
    model: str
    began: Summary
    last_good: Summary | None
    doubtful_since: Summary | None  # the first of the inconclusive nights that led up to it
    last: Summary  # on which it was still found worse
    ended: Summary | None  # on which it was clear again


def read_history(store: Store) -> tuple[list[Summary], list[dt.date]]:
    """The nights in order, and the dates of those that are damaged."""
    nights, damaged = [], []
    for date in store.dates():
        try:
            nights += [_summarise(store, night)] if (night := store.night(date)) else []
        except DamagedNightError:
            damaged.append(date)
    return nights, damaged


def _summarise(store: Store, night: StoredNight) -> Summary:
    run, facts = night.record.as_dict(), night.facts.as_dict()
    table = night.table
    board = table("leaderboard").select("metric", "model", "estimate", "ci_low", "ci_high").drop_nulls("estimate")
    worse = [model for model, verdict in facts["verdicts"].items() if verdict in WORSE]
    rows = []
    if worse and run["gate"]:
        rows = (
            table("gate").filter(verdict="fail").sort(pl.col("slice_by").is_not_null(), maintain_order=True).to_dicts()
        )
    elif worse:
        pairs = table("pairs").filter(metric=run["metrics"][0]["name"]).rename({"model_a": "model"})
        rows = [row for row in pairs.to_dicts() if run["baselines"].get(row["model"]) == row["model_b"]]
    try:
        outdated = is_outdated(store, night)
    except DamagedNightError:  # another night's, which is named in its own turn
        outdated = False
    return Summary(
        night.date,
        run["data"]["test_set"],
        run["data"]["samples"],
        run["data"]["dropped"],
        run["settings"]["baseline"],
        run["baselines"],
        facts["models"],
        facts["verdict"],
        facts["verdicts"],
        [{key: metric[key] for key in ("name", "title", "percent", "higher_is_better")} for metric in run["metrics"]],
        {(metric, model): Point(*values) for metric, model, *values in board.iter_rows() if model in facts["models"]},
        {row["model"]: row for row in reversed(rows) if row["model"] in worse},
        outdated,
    )


def stretches(nights: Sequence[Summary]) -> list[list[Summary]]:
    """Consecutive nights on one test set. Nothing is compared from one stretch to another."""
    return [list(same) for _, same in groupby(nights, key=lambda night: night.test_set)]


def regressions(nights: Sequence[Summary]) -> list[Regression]:
    """The most recent first."""
    found = [
        regression
        for stretch in stretches(nights)
        for model in sorted({model for night in stretch for model in night.worst})
        for regression in _regressions_of(model, [night for night in stretch if model in night.models])
    ]
    return sorted(found, key=lambda each: (-each.began.date.toordinal(), each.model))


def _regressions_of(model: str, nights: Sequence[Summary]) -> Iterator[Regression]:
    """One lasts from a night on which the model is found worse until one on which it is cleared.

    Against its own previous run, each fall stands alone and has no known end: to pass is only not to fall further.
    """
    good = doubtful = None
    bad: list[Summary] = []
    for night in nights:
        verdict = night.verdicts.get(model)
        if verdict in WORSE and night.baseline == PREVIOUS:
            yield Regression(model, night, None, None, night, None)
        elif verdict in WORSE:
            bad.append(night)
        elif verdict in CLEARED and night.baseline != PREVIOUS:
            if bad:
                yield Regression(model, bad[0], good, doubtful, bad[-1], night)
            good, doubtful, bad = night, None, []
        elif not bad and verdict == "inconclusive":
            doubtful = doubtful or night
        elif not bad and model in night.baselines.values():
            good = night  # the night at which it is pinned
    if bad:
        yield Regression(model, bad[0], good, doubtful, bad[-1], None)


def candidates_seen(nights: Sequence[Summary], test_set: str) -> tuple[int, int]:
    """How many different candidates were scored on a test set, and on how many nights. An unchanged model is one."""
    own = [night for night in nights if night.test_set == test_set]
    return len({digest for night in own for model, digest in night.models.items() if model != night.baseline}), len(own)
