"""The decisions of a pool of nights, as of each date."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import polars as pl

from discordant.configs.errors import InputError
from discordant.stats.caching import cached_property
from discordant.stats.gate import Decision, Measurements, Verdict
from discordant.tasks.results import schemas
from discordant.tasks.results.gate_table import check_row

CUMULATIVE = (
    {"date": pl.Date()}
    | schemas.columns(schemas.TEXT, "model baseline metric slice_by slice")
    | schemas.columns(schemas.COUNT, "nights n")
    | schemas.columns(schemas.NUMBER, "difference ci_low ci_high confidence_level margin")
    | {"verdict": schemas.TEXT, "higher_is_better": schemas.FLAG, "nights_needed": schemas.COUNT}
    | schemas.RATIO_AND_BAR
)


class Look(NamedTuple):
    """The checks on some nights together."""

    measured: Measurements
    kind: str | None  # equal for looks whose sums can be added, and None where the checks take more than sums
    slices: list[tuple[str, str]]


@dataclass(frozen=True)
class Pool:
    decisions: Mapping[dt.date, Decision]  # as of each date, in order
    looked: Mapping[dt.date, Sequence[str]]  # the candidates that each night added to
    baseline: str | None
    starts: Mapping[str, dt.date | None]  # where each candidate's nights begin, unless with the series
    problem: InputError | None = None  # why later nights are not in it

    @property
    def latest(self) -> Decision:
        return self.decisions[max(self.decisions)]

    def has_passed(self, date: dt.date) -> bool:
        """Return whether it passed as of any earlier date."""
        return any("pass" in decision.candidates.values() for day, decision in self.decisions.items() if day < date)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A candidate's rows for each of its nights, and for any other date on which its verdict changed."""
        rows, before = [], dict[str, Verdict]()
        for date, decision in self.decisions.items():
            changed = [model for model, verdict in decision.candidates.items() if verdict != before.get(model)]
            models, before = {*self.looked.get(date, ()), *changed}, decision.candidates
            failing = {model for reason in decision.reasons if reason.kind == "fails alone" for model in reason.models}
            for check in (check for check in decision.checks if check.criterion.model in models):
                more = check.growth_needed and max(ceil(check.nights * (check.growth_needed - 1) - 1e-3), 1)
                row = check_row(decision, check) | {"date": date, "nights": check.nights, "nights_needed": more}
                rows.append(row | {"verdict": "fail"} if check.criterion.model in failing else row)
        return pl.DataFrame(rows, schema=CUMULATIVE)
