"""A gate's part of the report: whether each candidate may ship, by how much, and what to do."""

from collections.abc import Iterator
from typing import Any

from discordant.configs.errors import counted
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals, Rule
from discordant.tasks.report.document import Block, Figure, Grid, Limit, Numeric, Paragraph
from discordant.tasks.report.phrases import about, capital, joined, level, sentences, verb
from discordant.tasks.report.relations import Relation, amount, better_or_worse, direction, gain_limits, relation
from discordant.tasks.report.svg import BLUE, GREY, MUTED, ORANGE, shortened
from discordant.tasks.report.views import ComparisonView, Row
from discordant.tasks.results.record import SEVERITY, GateRecord

GATE_ROWS = 8
HOPELESS = 1_000  # times the present samples, beyond which asking for more is no advice
UNCHECKED = "unchecked"  # inconclusive, for want of an interval
WORDS = {"fail": "fail", UNCHECKED: "can't be checked", "inconclusive": "too close to call", "pass": "pass"}
VERBS = {
    "fail": ("fails", "fail"),
    UNCHECKED: ("can't be checked", "can't be checked"),
    "inconclusive": ("is too close to call", "are too close to call"),
    "pass": ("passes", "pass"),
}
COLOURS = {"fail": ORANGE, "inconclusive": GREY, "pass": BLUE}


def _status(check: Row) -> str:
    return UNCHECKED if check["ci_low"] is None or check["ci_high"] is None else str(check["verdict"])


class GateReport:
    def __init__(self, view: ComparisonView, gate: GateRecord) -> None:
        self.view, self.gate = view, gate
        by_severity = sorted(
            view.tables["gate"].to_dicts(), key=lambda check: (SEVERITY.index(check["verdict"]), self._room(check))
        )
        self.by_model: dict[str, list[Row]] = {model: [] for model, _ in view.focus}  # the deciding check first
        for check in by_severity:
            self.by_model[check["model"]].append(check)
        # So that a cut table shows every candidate before it shows any of them twice.
        self.checks = [own[0] for own in self.by_model.values() if own]
        self.checks += [check for check in by_severity if check is not self.by_model[check["model"]][0]]
        statuses = {model: _status(own[0]) for model, own in self.by_model.items() if own}
        by_status = {word: [model for model in view.models if statuses.get(model) == word] for word in WORDS}
        self.groups = {word: models for word, models in by_status.items() if models}

    def _room(self, check: Row) -> float:
        """How far within its limit a check is, in limits: as measured if it fails, and else at worst."""
        metric = self.view.metric(check["metric"])
        if (limits := gain_limits(metric, check)) is None:
            return -float("inf")
        gain = metric.sign * check["difference"] if check["verdict"] == "fail" else limits[0]
        return float(gain / check["margin"] + 1)

    def _subject(self, check: Row) -> str:
        where = f" where {check['slice_by']} is {check['slice']}" if check["slice_by"] else ""
        return self.view.metric(check["metric"]).title + where

    def answer(self) -> list[Block]:
        lead = f"Gate: {self.gate.verdict}."
        metrics = dict.fromkeys(check["metric"] for check in self.checks)
        directions = direction(*map(self.view.metric, metrics))
        if len(self.gate.candidates) == 1:
            finding = self._finding(self.checks[0]["model"])
            if "inconclusive" in self.groups:
                finding = f"Too close to call: {finding}"
            return [Paragraph(" " + sentences(finding, directions), lead)]

        tally = [f"{len(models):,} {verb(models, *VERBS[word])}" for word, models in self.groups.items()]
        text = f" Of {counted(len(self.gate.candidates), 'candidate')}, {joined(tally)}."
        blocks: list[Block] = [Paragraph(sentences(text, directions), lead)]
        for word, models in self.groups.items():
            ranks = [self.view.first.by_model[model]["rank"] for model in models[:2]]
            best = ""
            if len(set(ranks)) == 2:  # there are several, and no tie
                best = f" The {verb(len(models) - 1, 'better', 'best')} of them is {models[0]}."
            blocks.append(Paragraph(f"{best} {self._finding(models[0])}", f"{capital(WORDS[word])}: {joined(models)}."))
        return blocks

    def _finding(self, model: str) -> str:
        """What a candidate's deciding check shows."""
        check, *others = self.by_model[model]
        metric, baseline, subject = self.view.metric(check["metric"]), check["baseline"], self._subject(check)
        if (limits := gain_limits(metric, check)) is None:
            cause = "It is undefined there, as happens when the samples lack a class that it needs."
            if check["difference"] is not None:
                cause = "There are too few samples to say how far off the measured gap could be."
            return f"{model} can't be checked against {baseline} on {subject}. {cause}"
        (worst, best), gain = limits, metric.sign * check["difference"]
        limit = f"the limit is {metric.units.amount(check['margin'])}"
        seen = f"On these samples it is {better_or_worse(metric, gain, check)}"
        if not check["slice_by"]:
            seen += f" ({metric.value(model)} against {metric.value(baseline)})"
        alike = sum(other["verdict"] == check["verdict"] for other in others)
        checks = counted(len(others) + 1, "check")

        if check["verdict"] == "inconclusive":
            luck = ", which is over the limit but could be bad luck" if gain < -check["margin"] else ""
            return sentences(
                f"{model} could be up to {amount(metric, worst, check)} worse than {baseline} on {subject} "
                f"({self.view.confidence} confidence), and {limit}.",
                f"{seen}{luck}.",
                f"Of its {checks}, {alike + 1:,} {verb(alike + 1, 'is', 'are')} open." if others else "",
            )
        if check["verdict"] == "fail":
            claim = f"at least {amount(metric, best, check)} worse than {baseline}"
            tally = f"It fails {alike + 1:,} of its {checks}."
        else:
            claim = f"at most {amount(metric, worst, check)} worse" if worst < 0 else "no worse"
            claim += f" than {baseline}"
            tally = f"That is the closest of its {checks}."
        return sentences(
            f"With {self.view.confidence} confidence, {model} is {claim} on {subject}; {limit}.",
            f"{seen}.",
            tally if others else "",
        )

    def advice(self) -> str:
        parts = []
        if failed := self.groups.get("fail"):
            parts.append(f"Don't ship {joined(failed, word='or')}.")
        if unchecked := self.groups.get(UNCHECKED):
            parts += [self._while_open(unchecked), "Add samples of the kind that is lacking, or drop that check."]
        if unsure := self.groups.get("inconclusive"):
            parts += [self._while_open(unsure), self._more_samples(unsure[0])]
        if passed := self.groups.get("pass"):
            parts.append(f"You can ship {joined(passed, word='or')}, as far as this gate goes.")
        return sentences(*parts)

    def _while_open(self, models: list[str]) -> str:
        choice = self.view.record.settings.on_inconclusive
        if choice == "pass":
            return (
                f"Your settings count that as a pass, so {joined(models)} may ship, at the risk of a drop "
                "larger than the limit."
            )
        counts = " Your settings count that as a fail." if choice else ""
        risk = "the risk of a drop larger than the limit"
        return f"Don't ship {joined(models, word='or')} yet, unless you accept {risk}.{counts}"

    def _more_samples(self, model: str) -> str:
        now = self.view.record.data.samples
        needed = [check["samples_needed"] for check in self.by_model[model] if check["verdict"] == "inconclusive"]
        whose = f" for {model}" if len(self.gate.candidates) > 1 else ""
        if None in needed or max(needed) > HOPELESS * now:
            return f"More samples alone are unlikely to settle it{whose}."
        # The size has 80% power if the true gap is the measured one. As it may not be, it settles about half the time.
        return (
            f"Test on more samples: about {about(max(needed))} in all, in place of {now:,}, give roughly an even "
            f"chance of settling it{whose} one way or the other."
        )

    def unseen(self) -> str:
        """What a pass can't cover. On a measure with no bound, one rare sample can outweigh all that were seen."""
        if "pass" not in self.groups:
            return ""
        data, said = self.view.record.data, []
        gated = [metric for metric in self.view.metrics if metric.record.margin is not None]
        if any(not metric.units.percent and (metric.record.is_score or metric.sign < 0) for metric in gated):
            units, noun = (data.clusters.count, "cluster") if data.clusters else (data.samples, "sample")
            rarest = about(max(units / 3, 2))  # the rule of three
            said.append(f"Mishaps in fewer than about 1 in {rarest} {noun}s may not have shown up, and aren't covered.")
        if (runs := max(data.models[model].runs for model in self.groups["pass"])) > 1:
            said.append(f"A kind of failure that none of the {runs} runs showed isn't covered.")
        return sentences(*said)

    def _limit(self, checks: list[Row], most: int) -> Limit:
        kept: dict[str, int] = {}
        for place, check in enumerate(checks):
            if check["model"] in self.view.essential:
                kept.setdefault(check["model"], place)
        return Limit(most, "most telling", "checks", "gate", {place: model for model, place in kept.items()})

    def grid(self) -> Grid:
        header = ["Candidate", "Check", *map(Numeric, ("Measured", "At worst", "At best", "Limit")), "Verdict"]
        relations, rows = self._relations(), []
        for check in self.checks:
            metric = self.view.metric(check["metric"])
            measured = None if check["difference"] is None else metric.sign * check["difference"]
            gains = [measured, *(gain_limits(metric, check) or (None, None))]
            found = relations.get((check["model"], check["metric"], check["slice_by"], check["slice"]))
            rows.append(
                [
                    check["model"],
                    self._subject(check),
                    *(better_or_worse(metric, gain, check) for gain in gains),
                    f"{metric.units.amount(check['margin'])} worse",
                    _verdict_cell(check, found, gain_limits(metric, check)),
                ]
            )
        return Grid(header, rows, self._limit(self.checks, GATE_ROWS))

    def _relations(self) -> dict[tuple[str | None, ...], Relation]:
        tables = ["pairs", "slices"] if any(check["slice_by"] for check in self.checks) else ["pairs"]
        rows = (row for name in tables for row in self.view.focus_rows(self.view.tables[name]))
        return {(row["model_a"], row["metric"], row.get("slice_by"), row.get("slice")): relation(row) for row in rows}

    def figures(self) -> Iterator[Figure]:
        """One for each metric, since each has its own unit and limit."""
        gated = [metric for metric in self.view.metrics if metric.record.margin is not None]
        for number, metric in enumerate(gated, 1):
            checks = [row for row in self.checks if row["metric"] == metric.name and row["difference"] is not None]
            if not checks:
                continue
            estimates = [
                Estimate(
                    check["model"] + (f", {check['slice_by']}: {check['slice']}" if check["slice_by"] else ""),
                    check["difference"],
                    check["ci_low"],
                    check["ci_high"],
                    COLOURS[check["verdict"]],
                    metric.gap(check),
                )
                for check in checks
            ]
            margin, side = checks[0]["margin"], "right" if metric.sign > 0 else "left"
            chart = Intervals(
                f"{metric.column}{metric.units.in_unit}: change from {shortened(self.view.reference)}",
                f"To pass, a {level(checks[0]['confidence_level'])} interval must lie wholly {side} of the limit.",
                estimates,
                metric.units.gap_tick,
                [Rule(-metric.sign * margin, "limit", ORANGE), Rule(0, "no change", MUTED)],
                legend=[(COLOURS[word], WORDS[word]) for word in SEVERITY],
                limit=self._limit(checks, MOST_ROWS),
            )
            yield Figure(
                "gate" if number == 1 else f"gate_{number}",
                f"Each difference in {metric.title} against its limit",
                chart,
            )

    def details(self) -> dict[str, Any]:
        return {"candidates": self.gate.candidates, "checks": self.checks}


def _verdict_cell(check: Row, found: Relation | None, limits: tuple[float, float] | None) -> str:
    """Better and worse are said only where both this interval and the pair's own test say so."""
    word = WORDS[_status(check)]
    worst, best = limits or (0, 0)
    if check["verdict"] == "pass" and found is Relation.AHEAD and worst > 0:
        return f"{word}: better"
    if check["verdict"] == "pass" and found is Relation.BEHIND and best < 0:
        return f"{word}: worse, but within the margin"
    if check["verdict"] == "inconclusive" and best < -check["margin"]:
        return f"{word}: one of several checks or nights can look this bad by luck"
    return word
