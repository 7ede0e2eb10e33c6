"""How a series stands: what its last run noted, and what a look at the store adds."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Literal, get_args

from discordant.tasks.results.record import Record

State = Literal["failing", "damaged", "stale", "withheld", "undecided", "pending", "ok"]
STATES: tuple[State, ...] = get_args(State)  # the worst first


class Standing(Record):
    """What each run notes beside the history, so that `status` needn't work it out."""

    date: dt.date | None = None  # of the latest night that it knew, stored or not
    verdict: str | None = None
    outcome: str | None = None  # the verdict after `on_inconclusive`
    text: str = ""
    withheld: list[str] = []  # the kinds of the reasons
    regressed: list[str] = []  # models that have not recovered
    damaged: list[dt.date] = []
    date_offset: int = 0
    timezone: str | None = None
    page: str = "history.md"


@dataclass(frozen=True)
class SeriesStatus:
    name: str
    standing: Standing
    last_night: dt.date | None = None  # that is stored
    pending: list[dt.date] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # the causes, in words
    damaged: list[str] = field(default_factory=list)

    @property
    def state(self) -> State:
        """The worst that holds of it."""
        standing = self.standing
        undecided = standing.outcome not in (None, "pass")
        holds = standing.outcome == "fail", self.damaged, self.stale, standing.withheld, undecided, self.pending, True
        return next(state for state, fact in zip(STATES, holds, strict=True) if fact)
