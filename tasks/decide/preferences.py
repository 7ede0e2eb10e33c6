"""The tables of pairwise preferences: each model's wins, ties and losses, and the judge's bias for a position."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import polars as pl

from discordant.stats.gate import Decision, Reason
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.preferences import WIN_RATE, WinRates
from discordant.tasks.results.schemas import POSITION_BIAS, PREFERENCES, rows_table


def order_reasons(plan: ComparisonPlan) -> Iterator[Reason]:
    """Yield the candidates whose pass the order of the answers could have made, be it theirs or their baseline's."""
    doubts = {run.model_table.model: run.model_table.doubt for run in plan.aligned.whole.series}
    for model in plan.candidates:
        if doubt := doubts[model] or doubts.get(plan.baselines.get(model, "")):
            yield Reason("order", (model,), detail=doubt)


def preference_doubts(aligned: AlignedModels, decision: Decision | None) -> list[str]:
    """Return a warning where the order could have made the verdict, unless that says so itself."""
    if decision and decision.reasons and all(check.verdict != "fail" for check in decision.checks):
        return []
    doubts = [run.model_table.doubt for run in aligned.series if run.model_table.doubt]
    return [f"The order of the answers may matter, as {doubt}" for doubt in doubts[:1]]


def with_preferences(aligned: AlignedModels, tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Add the prompts that each model won, tied and lost, if the input was preferences."""
    tables, rows = dict(tables), []
    for run in aligned.series:
        if isinstance(table := run.model_table, WinRates) and table.opponent:
            signs = np.sign(np.round(run.entry.array(WIN_RATE) - 0.5, 12))
            counts = {name: int(np.sum(signs == sign)) for name, sign in (("wins", 1), ("ties", 0), ("losses", -1))}
            rows.append({"model": table.model, "opponent": table.opponent, **counts})
            if table.bias:
                tables["position_bias"] = rows_table(POSITION_BIAS, [asdict(table.bias)])
        elif isinstance(table, WinRates):
            # The shared opponent stands at 50% by definition, so it has no interval, and no luck.
            unsure = pl.when(pl.col("model") != table.model).then(pl.col("^ci_.*|estimate_if_picked.*$")).name.keep()
            for name in tables.keys() & {"leaderboard", "slice_metrics", "benchmarks"}:
                tables[name] = tables[name].with_columns(unsure)
    return tables | {"preferences": rows_table(PREFERENCES, rows)} if rows else tables
