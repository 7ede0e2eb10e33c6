"""The report of a comparison: its sections in order, and its paragraph on methods."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from discordant.configs.errors import counted
from discordant.tasks.report.differences import differences
from discordant.tasks.report.document import Block, Document, Paragraph, section
from discordant.tasks.report.phrases import joined, level
from discordant.tasks.report.similarity import similarity
from discordant.tasks.report.standings import ADJUSTMENTS, all_pairs, focus_pairs, leaderboard, leaderboard_grid
from discordant.tasks.report.verdict import opening, standing
from discordant.tasks.report.view import View
from discordant.tasks.results.record import Record

TERMINAL_ROWS = 10
TESTS = {
    "paired-t": "the paired t test",
    "obuchowski": "Obuchowski's test for clustered pairs",
    "wild-bootstrap": "a wild bootstrap of jackknife values",
    "runs-t": "a t test on Satterthwaite's degrees of freedom",
}
MCNEMAR = {
    "exact": "the exact McNemar test",
    "mid-p": "the mid-p McNemar test",
    "corrected": "McNemar's test with Edwards' correction",
    "asymptotic": "the asymptotic McNemar test",
    "auto": "McNemar's test (exact below 25 disagreements, corrected below 100)",
}
INTERVALS = {
    "tango": "Wilson intervals for models and Tango's score intervals for differences",
    "t": "t intervals",
    "jackknife": "jackknife intervals",
    "cluster-jackknife": "cluster-jackknife intervals",
    "jackknife-and-runs": "intervals that add the variance between runs to the jackknife variance over samples",
    "bootstrap": "paired percentile bootstrap intervals",
}


def comparison_report(tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any] | Record) -> Document:
    view = View(tables, run)
    lead, rest = standing(view)
    against = (
        view.reference
        if view.reference not in view.models
        else f"the {'baseline' if view.baselines else 'leader'}, {view.reference}"
    )
    body = [
        *section("Leaderboard", [*[Paragraph(lead + rest)] * bool(view.run["gate"]), *leaderboard(view)]),
        *section(f"Each model against {against}", focus_pairs(view)),
        *section("All pairs", all_pairs(view)),
        *section("Where the models differ", differences(view)),
        *section("Agreement", similarity(view)),
        *section("Methods", _methods(view)),
    ]
    return Document(
        "Model comparison", opening(view), view.run["warnings"], body, [leaderboard_grid(view, TERMINAL_ROWS)]
    )


def _methods(view: View) -> Iterator[Block]:
    settings, data, alpha = view.settings, view.data, view.settings["alpha"]
    sentences = [
        f"We compared {counted(len(view.models), 'model')} on the same {counted(data['samples'], 'sample')}, paired "
        f"by {data['aligned_by']}."
    ]
    by_method: dict[tuple[str, str, str], list[str]] = {}
    for metric in view.metrics:
        by_method.setdefault((metric.facts["test"], metric.facts["interval"], metric.facts["adjustment"]), []).append(
            metric.title
        )
    for (test, interval, adjustment), titles in by_method.items():
        pairs = counted(len(view.first.pairs), "pair")
        adjusted = (
            f"adjusted over {pairs} by {ADJUSTMENTS[adjustment]}" if adjustment != "none" else "without adjustment"
        )
        sentences.append(
            f"For {joined(titles, most=20)} we used {TESTS.get(test) or MCNEMAR[settings['test']]}, {adjusted}, and "
            f"{INTERVALS[interval]}."
        )
    sentences.append(
        f"Tests are two-sided at α = {alpha:g}, with one family per metric, and intervals are at {level(1 - alpha)}."
    )
    if settings["pairs"] == "all":
        sentences.append("Rank ranges count each model's significant wins and losses.")
    if view.run["gate"]:
        sentences.append(
            f"The gate tests non-inferiority with {level(1 - 2 * alpha)} intervals: a candidate passes if every check "
            "does, and fails if any does after α is split over its checks."
        )
    units = "clusters" if data["clusters"] else "the test set"
    dealt = data["groups"] < (data["clusters"]["count"] if data["clusters"] else data["samples"])
    units += f", dealt into {data['groups']:,} groups" if dealt else ""
    sentences.append(f"Bootstraps drew {settings['resamples']:,} resamples of {units}.")
    if data["classes"] and any(metric.name.startswith(("macro", "balanced")) for metric in view.metrics):
        sentences.append(f"Macro averages run over the truth's {counted(data['classes'], 'class', 'classes')}.")
    if not view.first.facts.get("runs"):
        sentences.append("The results cover the noise of the test set, and not that of training a model again.")
    yield Paragraph(" ".join(sentences))
    yield Paragraph(f"Signature: {view.run['signature']}")
