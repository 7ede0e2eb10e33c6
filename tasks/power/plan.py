"""The answers to a user's questions on sample size, in sentences that state their assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from discordant.configs.errors import InputError, counted
from discordant.configs.power import PowerSettings
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.power import detectable_gap, samples_for_gap, samples_for_margin
from discordant.tasks.power.pilot import Pilot, read_pilot
from discordant.tasks.report.document import Paragraph
from discordant.tasks.report.phrases import Units, level

POINTS = Units(percent=True)


@dataclass(frozen=True)
class Assumptions:
    discordance: float
    design_effect: float


def plan(settings: PowerSettings) -> list[Paragraph]:
    pilot = read_pilot(Path(settings.pilot), settings.models) if settings.pilot else None
    assumed = _assume(settings, pilot)
    answers = []
    if settings.gap:
        answers.append(_for_gap(settings.gap, settings, assumed))
    if settings.margin:
        answers.append(_for_margin(settings.margin, settings, assumed))
    if samples := settings.samples or (pilot.samples if pilot and not answers else None):
        answers.append(_for_samples(samples, settings, assumed))
    return [*answers, Paragraph(" ".join(_caveats(settings, assumed, pilot)))]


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


def _for_gap(gap: float, settings: PowerSettings, assumed: Assumptions) -> Paragraph:
    if gap > assumed.discordance:
        raise InputError(
            f"models that disagree on {_percent(assumed.discordance)} of samples can't be {POINTS.amount(gap)} apart.",
            f"Ask for a smaller --gap, or assume a --discordance of at least {gap:g}.",
        )
    needed = samples_for_gap(gap, assumed.discordance, settings.alpha / settings.comparisons, settings.power)
    return Paragraph(
        f", {_test(settings)}.", f"Detecting a gap of {POINTS.amount(gap)} takes about {_samples(needed, assumed)}"
    )


def _for_margin(margin: float, settings: PowerSettings, assumed: Assumptions) -> Paragraph:
    needed = samples_for_margin(margin, assumed.discordance, settings.alpha, settings.power)
    return Paragraph(
        f", for a model that is exactly as accurate as the baseline to pass {level(settings.power)} of the time "
        f"(one-sided, α = {settings.alpha:g}). A model that is slightly worse needs more."
        + (
            " Each candidate's gate is a decision of its own, so the number of comparisons doesn't change this."
            if settings.comparisons > 1
            else ""
        ),
        f"A gate with a margin of {POINTS.amount(margin)} takes about {_samples(needed, assumed)}",
    )


def _for_samples(samples: int, settings: PowerSettings, assumed: Assumptions) -> Paragraph:
    alpha, size = settings.alpha / settings.comparisons, counted(samples, "sample")
    gap = detectable_gap(samples / assumed.design_effect, assumed.discordance, alpha, settings.power)
    if gap is None:
        return Paragraph(f", {_test(settings)}.", f"A test set of {size} is too small to detect any gap")
    return Paragraph(
        f", {_test(settings)}."
        + (
            " That is more than the discordance below allows, so this figure is for models that disagree just that "
            "often."
            if gap > assumed.discordance
            else ""
        ),
        f"The smallest gap that {size} can detect is about {POINTS.rough(gap)}",
    )


def _samples(independent: float, assumed: Assumptions) -> str:
    return counted(ceil(independent * assumed.design_effect), "sample")


def _test(settings: PowerSettings) -> str:
    split = f", split over {settings.comparisons:,} comparisons" if settings.comparisons > 1 else ""
    return f"with {level(settings.power)} power (McNemar's test, two-sided, α = {settings.alpha:g}{split})"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _caveats(settings: PowerSettings, assumed: Assumptions, pilot: Pilot | None) -> Iterator[str]:
    seen = ""
    if pilot:
        seen = f", as for {' and '.join(pilot.models)} on {pilot.metric} ({pilot.disagreements:,} of {pilot.samples:,})"
    share = _percent(assumed.discordance)
    yield f"This assumes that exactly one of the two models is right on {share} of samples{seen}."
    if pilot and pilot.disagreements < FEW_DISAGREEMENTS:
        yield "So few disagreements make that share a rough one: try a higher --discordance too."
    if assumed.design_effect > 1:
        measured = ", as in the pilot" if settings.design_effect is None else ""
        yield f"Clusters are taken to make {assumed.design_effect:,.3g} samples worth one independent sample{measured}."
        yield "More samples must come as more clusters, not as larger ones."
    else:
        yield "Samples are taken to be independent."
    if settings.margin and not (settings.gap or settings.samples):
        return
    if settings.comparisons > 1:
        yield "The split of α is Bonferroni's; Holm's method, the default of compare, needs no more."
    elif pilot and pilot.pairs > 1:
        yield f"This is for one pair; for as many as the pilot tested, add --comparisons {pilot.pairs}."
    yield "The figures are a normal approximation: the exact test can have a few points less power."
