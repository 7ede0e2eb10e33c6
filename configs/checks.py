"""Refusals of settings that contradict each other, before any file is read."""

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.configs.settings import refuse_if_set


def check_settings(settings: CompareSettings) -> None:
    """Refuse, before any file is read, settings that contradict each other."""
    if settings.pairs == "baseline" and not settings.baseline:
        raise InputError("--pairs baseline needs --baseline.")
    if settings.gate_slice and not settings.has_gate:
        raise InputError("--gate-slice needs --baseline and --margin, or a bar.")
    if settings.no_cluster and settings.cluster:
        raise InputError("--no-cluster can't be used with --cluster.", "Keep one.")
    if not settings.has_gate:
        way_out = "A gate needs --baseline and --margin, or a bar: --at-least or --at-most."
        refuse_if_set(settings, ["on_inconclusive", "max_loss", "trust_gaps"], "there is no gate", way_out)
    elif settings.margin and not settings.baseline:
        raise InputError("the gate can't check --margin without --baseline.", "Name one, or keep only the bars.")
    if not settings.slice_columns:
        refuse_if_set(settings, ["bins"], "no column is named with --slice")
    if settings.benchmark_weight and not settings.benchmark:
        raise InputError("--benchmark-weight needs --benchmark.")
    if settings.block and not settings.cluster:
        raise InputError("--block needs --cluster, to name the column of dates.")
    if settings.align == "position" and settings.id_column:
        raise InputError("--align position can't be used with --id-column.")
    if settings.gold_column:
        _check_gold(settings)
    if settings.quantiles:
        _check_quantile(settings, settings.quantiles[0])


def _check_quantile(settings: CompareSettings, name: str) -> None:
    apart = "Add that column to the id with --id-column, and name the samples' own with --cluster."
    mean = "a mean of several quantiles is no quantile, and has no order statistics"
    resampled = "resamples of a quantile mislead where it has ties or a gap", "Leave that out."
    refusals = {
        "--weight": (settings.weight, "its limits count samples", "Compare on it in a run without weights."),
        "--benchmark": (settings.benchmark, mean, "Use --slice for each benchmark's own."),
        "--average-over": (settings.average_over, mean, "Use --slice for each task's own."),
        "--run-column": (settings.run_column, mean, "Compare on one run of each model."),
        "--attempt-column": (settings.attempt_column, "averaging a sample's attempts would hide their tail", apart),
        "--interval bootstrap": (settings.interval == "bootstrap", *resampled),
        "--adjust romano-wolf": (settings.adjust == "romano-wolf", *resampled),
    }
    for option, (given, reason, way_out) in refusals.items():
        if given:
            raise InputError(f"{name} can't be used with {option}: {reason}.", way_out)


def _check_gold(settings: CompareSettings) -> None:
    if settings.gold_column in settings.score_column:
        raise InputError(
            f'"{settings.gold_column}" would be both a score and what corrects it.',
            "Name the judge's column with --score-column, and that of the trusted scores with --gold-column.",
        )
    if settings.missing == "wrong":
        raise InputError(
            "--missing wrong can't be used with --gold-column: a missing sample is never among the gold ones, so the "
            "correction would take its 0 for a verdict of the judge.",
            "Use --missing drop, or give those samples a score of 0 before the gold samples are drawn.",
        )
    if settings.attempt_column:
        raise InputError(
            "--attempt-column can't be used with --gold-column.",
            "Add the attempts' column to the id with --id-column, and name the samples' with --cluster.",
        )
