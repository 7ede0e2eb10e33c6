"""A gate's checks in words, as a table and as figures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from discordant.configs.words import capital
from discordant.stats.gate import SEVERITY, Check, Decision
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals, Rule
from discordant.tasks.report.document import Grid, Limit, Numeric
from discordant.tasks.report.phrases import UNDEFINED, Units
from discordant.tasks.report.svg import BLUE, GREY, MUTED, ORANGE, shortened

GATE_ROWS = 8
WORDS = {"fail": "fail", "inconclusive": "undecided", "pass": "pass"}
COLOURS = {"fail": ORANGE, "inconclusive": GREY, "pass": BLUE}


@dataclass(frozen=True)
class CheckWords:
    check: Check

    @property
    def units(self) -> Units:
        """Of its gains. With the digits that the interval warrants or, without one, that the limit needs."""
        check, asked = self.check, self.check.criterion
        units = Units.fitting(check.basis.percent or asked.relative, [(check.low, check.high)])
        units = units if units.width else Units(units.percent, abs(asked.margin or (asked.bar or 0) / 10))
        return replace(units, relative=asked.relative)

    @property
    def metric_units(self) -> Units:
        """Of the metric's own values, which differ from those of a relative gain."""
        units, basis = self.units, self.check.basis
        if not units.relative:
            return units
        return Units(basis.percent, (units.width or 0) * abs(basis.estimates[1]) if basis.estimates else None)

    @property
    def reference(self) -> str:
        """What it is held against, in a figure."""
        return shortened(self.check.criterion.baseline or f"the bar of {self.bar}")

    @property
    def bar(self) -> str:
        return self.units.tick(self.check.criterion.bar or 0)

    @property
    def subject(self) -> str:
        asked = self.check.criterion
        return self.check.basis.title + (f" where {asked.slice_by} is {asked.slice}" if asked.slice_by else "")

    @property
    def limit(self) -> str:
        asked = self.check.criterion
        return f"the limit is {self.units.amount(asked.margin)}" if asked.margin > 0 else f"it must be {self.demand}"

    @property
    def demand(self) -> str:
        """As in '1 point worse', 'over 5% better' or 'under 0.2'."""
        asked = self.check.criterion
        if asked.bar is not None:
            return f"{'over' if asked.sign > 0 else 'under'} {self.bar}"
        return ("{} worse" if asked.margin > 0 else "over {} better").format(self.units.amount(asked.margin))

    @property
    def room(self) -> float:
        """How far within its limit it is, in limits: as measured if it fails, and else at worst."""
        asked, gain = self.check.criterion, self.check.gain if self.check.verdict == "fail" else self.check.low
        return -math.inf if gain is None else (gain + asked.margin) / abs(asked.margin or asked.bar or 1)

    def _unlike(self, gain: float) -> float:
        """Return the limit from which a gain's digits must tell it."""
        margin = self.check.criterion.margin
        return abs(margin) if gain * margin < 0 else 0

    def bound(self, gain: float, is_lower: bool) -> str:
        """Write a limit of the gain as in 'at most 1 point worse than old on F1' or 'at least 91% on F1'."""
        asked = self.check.criterion
        upward = asked.sign > 0 if asked.bar is not None else gain >= 0
        return f"at {'least' if is_lower == upward else 'most'} {self.standing(gain)}"

    def standing(self, gain: float) -> str:
        """Write a gain as in '1 point worse than old on F1' or '91% on F1'."""
        asked = self.check.criterion
        if asked.bar is not None:
            return f"{self.gap(gain)} on {self.subject}"
        size = self.units.size(gain, self.units.width, self._unlike(gain)) + self.units.unit
        return f"{size} {'worse' if gain < 0 else 'better'} than {asked.baseline} on {self.subject}"

    def gap(self, gain: float | None) -> str:
        """Write a gain as in '1.6 points worse'. Against a bar, write the value itself."""
        asked, units = self.check.criterion, self.units
        if gain is None:
            return UNDEFINED
        if asked.bar is not None:
            value = asked.bar + asked.sign * gain
            return "−" * (value < 0) + units.size(value, units.width, unlike=abs(asked.bar)) + "%" * units.percent
        return units.change(gain, "better" if gain > 0 else "worse", units.width, self._unlike(gain))

    def seen(self) -> str:
        """Say what was measured, as one sentence."""
        check = self.check
        if check.gain is None:
            return ""
        text = f"{'So far' if check.nights else 'On these samples'} it is {self.gap(check.gain)}"
        if check.basis.estimates and check.criterion.bar is None:
            text += " ({} against {})".format(*map(self.metric_units.value, check.basis.estimates))
        if check.verdict == "inconclusive" and check.gain < -check.criterion.margin:
            text += f", which {'is over the limit' if check.criterion.margin > 0 else 'misses'} but could be bad luck"
        if check.verdict == "pass" and check.high is not None and check.high < 0:
            text += ": really worse, but within the limit"
        return f"{text}."


def least_room(checks: Sequence[Check], verdict: str | None) -> CheckWords:
    """Return the check that decides a verdict: of those that have it, the one with the least room."""
    return min((CheckWords(check) for check in checks if check.verdict == verdict), key=lambda words: words.room)


def _deciding_first(decision: Decision) -> list[Check]:
    """Return the checks so that a cut table shows every candidate before it shows any of them twice."""
    by_severity = sorted(decision.checks, key=lambda check: (SEVERITY.index(check.verdict), CheckWords(check).room))
    deciding: dict[str, Check] = {}
    for check in by_severity:
        deciding.setdefault(check.criterion.model, check)
    return [*deciding.values(), *(check for check in by_severity if check is not deciding[check.criterion.model])]


def _limit(checks: Sequence[Check], most: int, table: str, essential: Sequence[str]) -> Limit:
    kept: dict[str, int] = {}
    for place, check in enumerate(checks):
        if check.criterion.model in essential:
            kept.setdefault(check.criterion.model, place)
    return Limit(most, "most telling", "checks", table, {place: model for model, place in kept.items()})


def checks_grid(decision: Decision, table: str = "gate", essential: Sequence[str] = ()) -> Grid:
    """Return a row for each check, the most telling first.

    `table` is the output table that has all rows, and `essential` the candidates that no cut leaves out.
    """
    header = ["Candidate", "Check", *map(Numeric, ("Measured", "At worst", "At best", "Limit")), "Verdict"]
    checks, rows = _deciding_first(decision), []
    for check in checks:
        words = CheckWords(check)
        gaps = map(words.gap, (check.gain, check.low, check.high))
        rows.append([check.criterion.model, words.subject, *gaps, words.demand, _verdict_cell(decision, check)])
    return Grid(header, rows, _limit(checks, GATE_ROWS, table, essential))


def _verdict_cell(decision: Decision, check: Check) -> str:
    word = WORDS[check.verdict]
    if check.gain is None or (check.low is None and not check.nights):
        return "can't be checked"
    if check.verdict == "pass" and decision.reasons_for(check.criterion.model):
        return "withheld"
    if check.verdict == "pass" and check.note:
        return f"{word}: {check.note}"
    if check.verdict == "inconclusive" and check.high is not None and check.high < -check.criterion.margin:
        return f"{word}: one of several checks or nights can look this bad by luck"
    return word


def by_limit(decision: Decision, checks: Sequence[Check]) -> list[list[Check]]:
    """Group those of the `checks` that have a gain by their margin or bar, in the decision's order."""
    groups: dict[object, list[Check]] = {(check.criterion.metric, check.criterion.bar): [] for check in decision.checks}
    for check in checks:
        if check.gain is not None:
            groups[check.criterion.metric, check.criterion.bar].append(check)
    return list(groups.values())


def check_figures(decision: Decision, essential: Sequence[str]) -> Iterator[Intervals]:
    """Yield one for each margin and bar, since each has its own unit and limit."""
    for number, checks in enumerate(by_limit(decision, _deciding_first(decision)), 1):
        if not checks:
            continue
        asked, title, units = checks[0].criterion, checks[0].basis.title, CheckWords(checks[0]).units
        baselines = {check.criterion.baseline for check in checks}
        reference = CheckWords(checks[0]).reference if len(baselines) == 1 else "its baseline"
        gap = "change" if asked.bar is None else "distance"
        yield Intervals(
            "gate" if number == 1 else f"gate_{number}",
            f"{title if title == asked.metric else capital(title)}{units.in_unit}: {gap} from {reference}",
            f"To pass, an interval must lie wholly {'right' if asked.sign > 0 else 'left'} of the limit.",
            list(map(_estimate, checks)),
            units.gap_tick,
            [Rule(-asked.sign * asked.margin, "limit"), *([Rule(0, "no change", MUTED)] * bool(asked.margin))],
            legend=[(COLOURS[word], WORDS[word]) for word in SEVERITY],
            limit=_limit(checks, MOST_ROWS, "gate", essential),
        )


def _estimate(check: Check) -> Estimate:
    asked = check.criterion
    difference, low, high = check.differences
    assert difference is not None
    name = asked.model + (f", {asked.slice_by}: {asked.slice}" if asked.slice_by else "")
    note = CheckWords(check).units.gap(difference, low, high)
    return Estimate(name, difference, low, high, COLOURS[check.verdict], note)
