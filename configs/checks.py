"""Refusals of settings that contradict each other, before any file is read."""

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.configs.settings import refuse_if_set


def check_settings(settings: CompareSettings) -> None:
    """Refuse, before any file is read, settings that contradict each other."""
    if settings.pairs == "baseline" and not settings.baseline:
        raise InputError("--pairs baseline needs --baseline.")
    if settings.gate_slice and not (settings.baseline and settings.margin):
        raise InputError("--gate-slice needs --baseline and --margin.")
    if settings.no_cluster and settings.cluster:
        raise InputError("--no-cluster can't be used with --cluster.", "Keep one.")
    if not (settings.baseline and settings.margin):
        refuse_if_set(
            settings, ["on_inconclusive", "max_loss"], "there is no gate", "A gate needs --baseline and --margin."
        )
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
