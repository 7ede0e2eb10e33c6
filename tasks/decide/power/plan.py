"""How many samples a question takes, and the smallest gap that a test set can detect."""

from math import ceil
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.configs.power import PowerSettings
from discordant.stats.power import detectable_gap, fewest_units, samples_for_gap, samples_for_margin
from discordant.tasks.decide.power.pilot import read_pilot
from discordant.tasks.results.power import Assumptions, Pilot, SamplePlan


def plan_samples(settings: PowerSettings) -> SamplePlan:
    """Answer each question that the settings ask. With a pilot and no question, give its detectable gap."""
    pilot = read_pilot(Path(settings.pilot), settings.models) if settings.pilot else None
    assumed = _assume(settings, pilot)
    discordance, effect, alpha = assumed.discordance, assumed.design_effect, settings.alpha / settings.comparisons
    for_gap = for_margin = clusters = gap = None
    if settings.gap:
        if settings.gap > discordance:
            raise InputError(
                f"models that disagree on {100 * discordance:.3g}% of samples can't be "
                f"{100 * settings.gap:.3g} {'point' if settings.gap == 0.01 else 'points'} apart.",
                f"Ask for a smaller --gap, or assume a --discordance of at least {settings.gap:g}.",
            )
        for_gap = ceil(effect * samples_for_gap(settings.gap, discordance, alpha, settings.power))
    if settings.margin:
        for_margin = ceil(effect * samples_for_margin(settings.margin, discordance, alpha, settings.power))
        clusters = ceil(fewest_units(settings.margin, alpha)) if effect > 1 else None
    samples = settings.samples
    if pilot and not (settings.gap or settings.margin or samples):
        samples = pilot.samples
    if samples:
        gap = detectable_gap(samples / effect, discordance, alpha, settings.power)
    return SamplePlan(assumed, pilot, for_gap, for_margin, clusters, samples, gap)


def _assume(settings: PowerSettings, pilot: Pilot | None) -> Assumptions:
    if pilot is not None:
        if settings.discordance is not None:
            raise InputError("--discordance and --pilot both say how often the models disagree.", "Give one of them.")
        if not (design_effect := settings.design_effect or pilot.design_effect):
            raise InputError(
                f"the samples of {settings.pilot} are clustered, but this pair doesn't show how much that matters.",
                "Give --design-effect, or choose another pair with --models.",
            )
        return Assumptions(pilot.disagreements / pilot.samples, design_effect)
    if not (settings.gap or settings.margin or settings.samples):
        raise InputError(
            "there is no question to answer.",
            "Ask with --gap or --margin for the samples needed, or with --samples for the smallest gap they detect.",
        )
    if settings.models:
        raise InputError("--models chooses a pair from an earlier comparison.", "Name its folder with --pilot.")
    if settings.discordance is None:
        raise InputError(
            "the answer depends on the share of samples that exactly one of the two models gets right.",
            "Give it with --discordance, such as 0.1, or take it from an earlier comparison with --pilot FOLDER.",
        )
    return Assumptions(settings.discordance, settings.design_effect or 1.0)
