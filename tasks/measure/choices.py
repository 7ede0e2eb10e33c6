"""From the user's words to baselines, margins and gated slices, with a refusal for each that doesn't fit the data."""

from collections.abc import Mapping, Sequence

import numpy as np

from discordant.configs.compare import Gating
from discordant.configs.errors import InputError, SetupError, checking_setup
from discordant.configs.fields import FIRST_METRIC
from discordant.configs.words import flag, listed, nearest
from discordant.stats.metrics.base import BaseMetric
from discordant.tasks.align.direction import require_direction
from discordant.tasks.measure.subsets import Subsets
from discordant.tasks.read.values import label_of


def require_two_models(models: Sequence[str]) -> None:
    """Refuse a comparison of one model."""
    if len(models) < 2:
        raise SetupError(
            f"there is only one model, {models[0]}, and nothing to compare it with.",
            "Give a file for each model, or name the column that tells them apart with --model-column.",
        )


@checking_setup()
def choose_margins(gating: Gating, metrics: Sequence[BaseMetric]) -> dict[str, float]:
    """Return each gated metric's margin, and refuse one that would pass anything."""
    margins = _by_metric("margin", gating.margin, metrics)
    for metric in (metric for metric in metrics if metric.name in margins):
        margin = margins[metric.name]
        if margin >= 1 and (metric.percent or np.isfinite(metric.bounds).all()):
            raise InputError(
                f"a margin of {margin:g} on {metric.name} would pass anything.",
                f"One point is 0.01, so try {margin / 100:g}.",
            )
        if gating.baseline:
            require_direction(metric, "the gate")
    return margins


@checking_setup()
def choose_max_losses(gating: Gating, metrics: Sequence[BaseMetric], margins: Mapping[str, float]) -> dict[str, float]:
    """Return the most that a unit can lose on each metric for which the user has said so."""
    losses = _by_metric("max_loss", gating.max_loss, metrics)
    for name, loss in losses.items():
        if name not in margins:
            raise InputError(f"--max-loss is for {name}, which the gate doesn't check.", "Write it as METRIC=X.")
        if loss <= margins[name]:
            raise InputError(
                f"a --max-loss of {loss:g} on {name} is within its margin of {margins[name]:g}, so all would pass.",
                "Give the most that a single sample or cluster could lose, and not the most that you accept.",
            )
    return losses


def _by_metric(setting: str, values: Mapping[str, float], metrics: Sequence[BaseMetric]) -> dict[str, float]:
    """Return a setting's values by their metrics' names. A bare value is the first metric's."""
    names = [metric.name for metric in metrics]
    found: dict[str, float] = {}
    for name, value in values.items():
        name = names[0] if name == FIRST_METRIC else name
        if name not in names:
            raise InputError(
                f'{flag(setting)} names "{name}", which is not among the metrics: {listed(names)}.'
                + nearest(name, names),
                "Add it with --metric.",
            )
        if name in found:
            raise InputError(
                f"{flag(setting)} gives {name} two values, as a bare one is the first metric's.", "Keep one."
            )
        found[name] = value
    return found


def choose_gate_subsets(gating: Gating, subsets: Subsets) -> list[int]:
    """Return the numbers of the gated subsets: the whole test set, and the slices that must hold too."""
    chosen = {0}
    for entry in gating.gate_slice:
        column, equals, value = entry.partition("=")
        slices = {subset.name or "": subset.number for subset in subsets if subset.by == column}
        if equals and label_of(value) not in slices:
            raise InputError(
                f'--gate-slice names "{value}", which is no slice of "{column}".{nearest(value, slices)}',
                f"Its slices are {listed(slices, most=20)}.",
            )
        chosen |= {slices[label_of(value)]} if equals else set(slices.values())
    return sorted(chosen)


@checking_setup()
def choose_baselines(baseline: str | None, models: Sequence[str]) -> dict[str, str]:
    """Return each candidate's baseline."""
    if baseline is not None and baseline not in models:
        raise InputError(
            f'there is no model "{baseline}", which --baseline names.{nearest(baseline, models)}',
            f"The models are {listed(models, most=30)}.",
        )
    return {} if baseline is None else {model: baseline for model in models if model != baseline}
