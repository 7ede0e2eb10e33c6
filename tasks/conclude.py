"""The last step of a comparison: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from discordant.stats.power import detectable_difference, detectable_gap
from discordant.stats.tails import normal_quantile
from discordant.tasks.choices import slice_columns
from discordant.tasks.explain.classes import class_tables
from discordant.tasks.explain.likeness import Likeness
from discordant.tasks.explain.samples import changed_samples, label_errors
from discordant.tasks.infer.cautions import cautions
from discordant.tasks.infer.judge import Judgement
from discordant.tasks.infer.material import Material
from discordant.tasks.infer.pairing import Pairing
from discordant.tasks.report.view import View
from discordant.tasks.result import Comparison, start_record
from discordant.tasks.study import Study
from discordant.tasks.work import Entry

VERDICTS = ("fail", "inconclusive", "pass")  # the most severe first


def conclude(
    material: Material, pairing: Pairing, judgements: Sequence[Judgement], contrasts: Sequence[Entry]
) -> Comparison:
    study, settings, lineup = material.study, material.study.settings, material.study.lineup
    names = dict.fromkeys(name for judgement in judgements for name in judgement.tables)
    tables = {
        name: pl.concat(part for judgement in judgements for part in judgement.tables.get(name, ())) for name in names
    }
    likeness = Likeness(study, material.counts)
    tables |= likeness.tables(pairing, contrasts)
    suspects = material.counts["suspects"]
    if contrasts:
        tables["samples"] = changed_samples(study, pairing, contrasts)
    if settings.explain and lineup.has_predictions:
        tables |= class_tables(study, pairing, contrasts) | {"label_errors": label_errors(study, suspects)}

    layout = {
        "test_set": lineup.test_set,
        "clusters": study.scopes.clusters,
        "groups": study.scopes.groups,
        "tasks": study.scopes[0].strata if settings.average_over else None,
        "slice_columns": slice_columns(settings),
    }
    run: dict[str, Any] = start_record("compare", settings, lineup.inputs) | {
        "data": lineup.describe(settings) | layout,
        "metrics": [judgement.facts for judgement in judgements],
        "baselines": dict(study.baselines),
        "focus": [
            [lineup.models[a], lineup.models[b]] for a, b in zip(pairing.candidates, pairing.references, strict=True)
        ],
        "gate": _gate_summary(tables["gate"]) if "gate" in tables else None,
        "summary": likeness.overall() | {"label_errors": len(suspects)},
        "warnings": [*lineup.notes(), *likeness.warnings(), *cautions(study, pairing, tables)],
    }
    run["summary"] |= _resolution(study, tables, run)
    return Comparison(tables, run)


def _gate_summary(gate: pl.DataFrame) -> dict[str, Any]:
    candidates: dict[str, str] = {}
    for model, verdict in gate.select("model", "verdict").iter_rows():
        candidates[model] = min(verdict, candidates.get(model, verdict), key=VERDICTS.index)
    return {"verdict": min(candidates.values(), key=VERDICTS.index), "candidates": candidates}


def _resolution(study: Study, tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any]) -> dict[str, float | None]:
    """The smallest gap that the test set can detect between two models as alike as the report's first pair."""
    rows, alpha = View(tables, run).focus_pairs, study.settings.alpha
    if not rows or rows[0]["ci_low"] is None:
        return {"detectable_gap": None}
    row = rows[0]
    if row["test"].startswith("mcnemar"):
        return {
            "detectable_gap": detectable_gap(
                row["n"], (row["only_a_correct"] + row["only_b_correct"]) / row["n"], alpha
            )
        }
    error = (
        (row["ci_high"] - row["ci_low"]) / 2 / normal_quantile(1 - alpha)
    )  # the interval knows of floors and few units
    return {"detectable_gap": detectable_difference(error, alpha)} if error > 0 else {}
