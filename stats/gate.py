"""May a candidate ship? A test of non-inferiority that fails closed, and its one `Decision`.

A candidate passes if each of its checks is shown to be within the margin, which needs no adjustment (Berger's
intersection-union test, 1982), and if no reason withholds that. Among several candidates, Holm's step-down keeps the
chance of any wrong pass at α. A candidate fails if any check is shown to be beyond the margin, with α split among all.

Sources: Berger (1982), "Multiparameter hypothesis testing and acceptance sampling"; Holm (1979), as in `adjust.py`.
"""

import datetime as dt
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, Interval, floats
from discordant.stats.caching import cached_property
from discordant.stats.evidence import Evidence, growth_to_settle, limits, stack, unseen_loss
from discordant.stats.pair_sums import AnswerCounts, ScoreSums

Verdict = Literal["pass", "fail", "inconclusive"]
SEVERITY: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")  # the worst first

ReasonKind = Literal[
    "fails alone",  # on one of the latest nights
    "fall",  # over the latest nights
    "regression",  # that the history shows, with no recovery
    "lost",
    "damaged",
    "other settings",
    "bad input",  # of some night
    "refused",  # by an earlier run, and not stored since
    "absent",
    "labels stopped",
    "not comparable",
    "gaps",  # of its own, which `--missing drop` left out
    "order",  # in which a judge saw the answers
    "pending",  # nothing has been judged yet
]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the most severe of the verdicts."""
    return min(verdicts, key=SEVERITY.index)


@dataclass(frozen=True)
class Criterion:
    """What one check asks: is the model within the margin of its baseline, or past a bar, on this metric and slice?"""

    model: str
    baseline: str | None  # None for a bar
    metric: str
    slice_by: str | None
    slice: str | None
    sign: int  # 1 where higher is better, and else -1
    margin: float  # below 0 it demands a gain
    relative: bool = False  # whether the margin and the gain are shares of the baseline's figure
    bar: float | None = None  # which stands in for the baseline's figure, with a margin of 0


@dataclass(frozen=True)
class Basis:
    """What a check rests on, and so what it can claim and in which words."""

    title: str  # of the metric
    percent: bool
    samples: int
    right_or_wrong: bool = False
    clusters: int | None = None
    runs: int = 1  # the candidate's
    estimates: tuple[float, float] | None = None  # the candidate's and the baseline's
    assumed_loss: float | None = None  # the most that a unit is taken to lose, unless that is the metric's range
    larger_loss: float | None = None  # one that was seen in spite of `max_loss`, which was therefore set aside
    quantile: float | None = None  # if the metric is one
    monitored: bool = False  # whether it may be asked after every sample


class Measured(NamedTuple):
    criterion: Criterion
    basis: Basis
    evidence: Evidence[float]
    # The limits at a level, where they don't follow from the evidence. That then serves only to plan more samples.
    own_limits: Callable[[float], tuple[float, float]] | None = None
    sums: ScoreSums | AnswerCounts | None = None  # in a pool: those that it follows from


@dataclass(frozen=True)
class Measurements:
    """All that a gate is given."""

    checks: Sequence[Measured] = ()
    dropped: int = 0  # the samples that some model lacks
    if_gaps_wrong: Sequence[Measured] = ()  # with the candidates' own gaps as wrong answers, if the metrics allow that
    own_gaps: dict[str, int] = field(default_factory=dict)  # by candidate, unless the user trusts them


@dataclass(frozen=True)
class Check:
    """A criterion's result. The gain and its limits are signed so that more is better, and None where there is none."""

    criterion: Criterion
    basis: Basis
    verdict: Verdict = "inconclusive"
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    alpha: float | None = None  # the level of each limit
    nights: int = 0  # of a pool
    too_few: bool = False  # whether a loss too rare to be seen among so few units could alone take up the margin
    growth_needed: float | None = None  # of the units, to settle an inconclusive check if the gain stays as it is
    close_call: bool = False  # within 1% of the interval's width of another verdict
    note: str | None = None

    @property
    def differences(self) -> tuple[float | None, float | None, float | None]:
        """Candidate − baseline and its limits, whichever direction is better. They are relative if the margin is."""
        sign = self.criterion.sign
        gain, low, high = (None if value is None else sign * value + 0.0 for value in (self.gain, self.low, self.high))
        return (gain, low, high) if sign > 0 else (gain, high, low)


@dataclass(frozen=True)
class Reason:
    """Why a pass is withheld, whatever the checks show."""

    kind: ReasonKind
    models: tuple[str, ...]  # the candidates that it concerns
    dates: tuple[dt.date, ...] = ()  # of the nights concerned
    detail: str = ""  # the settings that differ, or the cause in words
    criterion: Criterion | None = None  # of a fall, as is the gain; or of a check that gets no samples
    gain: float | None = None


@dataclass(frozen=True)
class GateOptions:
    alpha: float
    on_inconclusive: Literal["pass", "fail"] | None = None
    chances_to_fail: int = 1  # α is split among these too, for a night that is one of many


@dataclass(frozen=True)
class Decision:
    """All that a gate found. The exit code and every output follow from it."""

    checks: tuple[Check, ...]
    reasons: tuple[Reason, ...]
    options: GateOptions
    dropped: int = 0  # as in `Measurements`
    if_gaps_wrong: tuple[Check, ...] = ()
    decided_on: dict[str, dt.date] = field(default_factory=dict)  # in a pool: since when a verdict has stood
    own_gaps: dict[str, int] = field(default_factory=dict)

    @cached_property
    def candidates(self) -> dict[str, Verdict]:
        verdicts = verdicts_by_model(self.checks)
        named = [model for reason in self.reasons for model in reason.models]
        for model in dict.fromkeys([*verdicts, *named]):
            withheld = map(_verdict_of, self.reasons_for(model))
            verdicts[model] = worst([verdicts.get(model, "inconclusive"), *withheld])
        return verdicts

    @property
    def verdict(self) -> Verdict:
        """The worst candidate's. With none, nothing has been shown."""
        verdicts = [*self.candidates.values(), *map(_verdict_of, self.reasons)]
        return worst(verdicts or ["inconclusive"])

    @property
    def is_withheld(self) -> bool:
        """Whether something is wrong that more samples wouldn't mend."""
        return any(reason.kind != "pending" for reason in self.reasons)

    @property
    def outcome(self) -> Verdict:
        """The verdict after `on_inconclusive`, which accepts a lack of evidence but can't overrule a reason."""
        choice = self.options.on_inconclusive
        if self.verdict != "inconclusive" or choice is None or (choice == "pass" and self.is_withheld):
            return self.verdict
        return choice

    def on(self, model: str) -> Self:
        """Return the part that concerns one candidate."""
        checks = tuple(check for check in self.checks if check.criterion.model == model)
        reasons = tuple(replace(reason, models=(model,)) for reason in self.reasons_for(model))
        return replace(self, checks=checks, reasons=reasons)

    def reasons_for(self, model: str) -> list[Reason]:
        """Return the reasons that withhold this candidate's pass."""
        return [reason for reason in self.reasons if model in reason.models]


def verdicts_by_model(checks: Iterable[Check]) -> dict[str, Verdict]:
    """Return each candidate's worst verdict over its checks."""
    verdicts: dict[str, Verdict] = {}
    for check in checks:
        model = check.criterion.model
        verdicts[model] = worst([check.verdict, verdicts.get(model, check.verdict)])
    return verdicts


def _verdict_of(reason: Reason) -> Verdict:
    return "fail" if reason.kind == "fails alone" else "inconclusive"


def gate(measurements: Measurements, options: GateOptions, reasons: Iterable[Reason] = ()) -> Decision:
    """Decide which candidates may ship, from the measurements of all their checks."""
    checks, if_gaps_wrong = (
        _checks(measured, options) for measured in (measurements.checks, measurements.if_gaps_wrong)
    )
    reasons = (*reasons, *_gap_reasons(checks, if_gaps_wrong, measurements.own_gaps))
    return Decision(checks, reasons, options, measurements.dropped, if_gaps_wrong, own_gaps=measurements.own_gaps)


def _gap_reasons(checks: Sequence[Check], if_wrong: Sequence[Check], lacking: Container[str]) -> Iterator[Reason]:
    """Yield the candidates whose own gaps could worsen their verdict. Where no value is the worst, any gap could."""
    at_worst = verdicts_by_model(if_wrong)
    for model, verdict in verdicts_by_model(checks).items():
        if model in lacking and worst([verdict, at_worst.get(model, "fail")]) != verdict:
            yield Reason("gaps", (model,))


def _checks(measurements: Sequence[Measured], options: GateOptions) -> tuple[Check, ...]:
    if not measurements:
        return ()
    evidence = stack([measured.evidence for measured in measurements])
    margin = floats([measured.criterion.margin for measured in measurements])

    def limits_at(level: Floats) -> Interval:
        low, high = limits(evidence, level)
        for place, measured in enumerate(measurements):
            if measured.own_limits:
                low[place], high[place] = measured.own_limits(level[place])
        return low, high

    models = [measured.criterion.model for measured in measurements]
    to_pass, low, high = _step_down(models, limits_at, margin, options.alpha)
    to_fail = np.full(len(margin), options.alpha / (len(margin) * options.chances_to_fail))
    at_best = high if np.array_equal(to_fail, to_pass) else limits_at(to_fail)[1]
    passes, fails = low > -margin, at_best < -margin
    unsettled = ~(passes | fails)
    growth = growth_to_settle(evidence, margin, to_pass, to_fail) if unsettled.any() else np.nan * margin
    # An equal model's room or, where that is meant to fail, what the noise leaves of this one's.
    room = np.where(margin > 0, margin, evidence.gain + margin + special.ndtri(to_pass) * np.sqrt(evidence.variance))
    too_few = unsettled & (room > 0) & (unseen_loss(evidence, to_pass) >= room)
    close = np.minimum(np.abs(low + margin), np.abs(at_best + margin)) < 0.01 * (high - low)
    close &= np.isfinite(high)
    return tuple(
        Check(
            measured.criterion,
            measured.basis,
            "pass" if passes[place] else "fail" if fails[place] else "inconclusive",
            gain=_finite(evidence.gain[place]),
            low=_finite(low[place]),
            high=_finite(high[place]),
            alpha=float(to_pass[place]),
            nights=int(evidence.nights[place]),
            too_few=bool(too_few[place]),
            growth_needed=_finite(growth[place]) if unsettled[place] else None,
            close_call=bool(close[place] and np.isfinite(low[place])),
        )
        for place, measured in enumerate(measurements)
    )


def _step_down(
    models: Sequence[str], limits_at: Callable[[Floats], Interval], margin: Floats, alpha: float
) -> tuple[Floats, Floats, Floats]:
    """Return each check's level by Holm's method, and its limits there.

    The candidates that haven't passed share α equally. Whenever some pass, the others are tried again.
    """
    candidate = np.unique(models, return_inverse=True)[1]
    waiting, level = np.ones(candidate.max() + 1, bool), np.zeros(len(margin))
    while True:
        level[waiting[candidate]] = alpha / np.count_nonzero(waiting)
        low, high = limits_at(level)
        still_waiting = np.bincount(candidate, ~(low > -margin)) > 0
        if not still_waiting.any() or np.array_equal(still_waiting, waiting):
            return level, low, high
        waiting = still_waiting


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
