"""What an earlier comparison says of how often two models disagree."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed, nearest
from discordant.tasks.io.output import RUN_FILE
from discordant.tasks.results.power import Pilot
from discordant.tasks.results.ranking import ModelRanking
from discordant.tasks.results.record import FORMAT_VERSION, ComparisonRecord

COUNTING_TESTS = ("mcnemar", "obuchowski")


def read_pilot(folder: Path, models: Sequence[str]) -> Pilot:
    """Read one pair's disagreements from the output of a comparison: the pair of `models`, or the verdict's."""
    ranking = _open(folder)
    metric = next((candidate for candidate in ranking.metrics if candidate.record.test in COUNTING_TESTS), None)
    if metric is None or not ranking.focus:
        raise InputError(
            f"{folder} has no pair compared on plain right and wrong answers, which this calculation is for.",
            "Compare on accuracy or a 0/1 score, with one run per model and no --average-over; or give --discordance.",
        )
    if len(models) not in (0, 2):
        raise InputError("--models names the pilot's pair.", "Give it twice, with two different models.")
    for name in models:
        if name not in ranking.models:
            raise InputError(
                f'{folder} has no model "{name}".{nearest(name, ranking.models)}',
                f"Its models are {listed(ranking.models, most=30)}.",
            )
    first, second = models or ranking.focus[0]
    if (row := metric.against(second).get(first)) is None:
        raise InputError(f"{folder} didn't test {first} against {second}.", "Name one model and the baseline.")
    design_effect: float | None = 1.0
    if ranking.record.data.clusters:
        # A measured effect below 1 is most likely luck, and a plan shouldn't count on it.
        design_effect = max(row["n"] / row["effective_n"], 1.0) if row["effective_n"] else None
    disagreements = row["only_a_correct"] + row["only_b_correct"]
    return Pilot((first, second), metric.title, row["n"], disagreements, len(metric.pairs), design_effect)


def _open(folder: Path) -> ModelRanking[ComparisonRecord]:
    way_out = "Give --pilot the folder that `discordant compare --out` wrote, or a stored night."
    try:
        run = json.loads((folder / RUN_FILE).read_bytes())
        if run["format_version"] <= FORMAT_VERSION:
            tables = {
                name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("leaderboard", "pairs")
            }
            return ModelRanking(tables, ComparisonRecord.model_validate(run))
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        raise InputError(f"{folder} doesn't hold a whole comparison.", way_out) from None
    raise InputError(f"{folder} was written by a newer version of Discordant.", "Upgrade to read it.")
