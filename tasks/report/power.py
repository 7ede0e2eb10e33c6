"""The answers to questions on sample size, in sentences that state their assumptions."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from discordant.configs.power import PowerSettings
from discordant.configs.words import counted, level, sentences
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.tasks.report.document import Document, Paragraph
from discordant.tasks.report.phrases import Units
from discordant.tasks.results.power import Assumptions, NoisyPilot, Pilot, SamplePlan

OUT_OF_REACH = "It is too small beside the noise that they don't shrink, such as that between runs."


@dataclass(frozen=True, repr=False)
class Power(SamplePlan):
    """What `discordant.power` returns."""

    verdict: str = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Power: {self.verdict}>"


def power_report(settings: PowerSettings, plan: SamplePlan) -> Document:
    """Put each answer in a sentence, and then what they assume."""
    opening, details, pilot = [], dict[str, Any](), plan.pilot
    units = Units(percent=pilot.percent if isinstance(pilot, NoisyPilot) else True)
    if settings.gap:
        opening.append(_for_gap(units.amount(settings.gap), plan.samples_for_gap, settings))
        details["samples_for_gap"] = plan.samples_for_gap
    if settings.margin:
        opening.append(_for_margin(units.amount(settings.margin), plan, settings))
        details["samples_for_margin"] = plan.samples_for_margin
    if plan.samples:
        opening.append(_for_samples(plan.samples, plan, settings, units))
        details["detectable_gap"] = plan.detectable_gap
    if isinstance(pilot, NoisyPilot):
        opening += [*_samples_or_trials(plan, pilot, units), Paragraph(sentences(*_noise_caveats(settings, pilot)))]
        details |= {"metric": pilot.metric, "buys_more": plan.buys_more}
    elif plan.assumed:
        opening.append(Paragraph(sentences(*_caveats(settings, plan.assumed, pilot))))
        details |= asdict(plan.assumed)
    return Document("Size of a test set", opening, details=details | {"power": settings.power, "alpha": settings.alpha})


def _for_gap(gap: str, needed: int | None, settings: PowerSettings) -> Paragraph:
    if needed is None:
        return Paragraph(OUT_OF_REACH, f"No number of samples detects a gap of {gap}.")
    lead = f"Detecting a gap of {gap} takes about {counted(needed, 'sample')}."
    return Paragraph(f"With that many, {_chances(settings)}", lead)


def _for_margin(margin: str, plan: SamplePlan, settings: PowerSettings) -> Paragraph:
    needed, clusters = plan.samples_for_margin, plan.clusters_for_margin
    if needed is None:
        return Paragraph(OUT_OF_REACH, f"No number of samples settles a margin of {margin}.")
    lead = f"A gate with a margin of {margin} takes about {counted(needed, 'sample')}."
    text = (
        f"With that many, a model that is exactly as good as the baseline passes {level(settings.power)} of the "
        f"time, and one that is worse by the margin about {level(settings.alpha)} of the time. If you expect yours to "
        "be slightly worse, plan for more."
    )
    if settings.comparisons > 1:
        text += f" That is for {settings.comparisons:,} candidates, which share α."
    if clusters:
        text += f" They must come in {clusters:,} clusters or more, unless --max-loss bounds what one can lose."
    return Paragraph(text, lead)


def _for_samples(samples: int, plan: SamplePlan, settings: PowerSettings, units: Units) -> Paragraph:
    size, gap = counted(samples, "sample"), plan.detectable_gap
    if gap is None:
        advice = "Ask with --gap how many samples the gap that matters to you would take."
        return Paragraph(advice, f"A test set of {size} is too small to detect any gap.")
    text = f"With them, {_chances(settings)} If a smaller gap matters to you, you need more samples."
    if plan.assumed and gap > plan.assumed.discordance:
        text += " That gap is more than the disagreement below allows, so it is for models that disagree that often."
    return Paragraph(text, f"The smallest gap that {size} can detect is about {units.rough(gap)}.")


def _samples_or_trials(plan: SamplePlan, pilot: NoisyPilot, units: Units) -> Iterator[Paragraph]:
    if pilot.trial and not plan.gaps_if_doubled:
        yield Paragraph(
            f"That is with as many {pilot.trial} as in the pilot. What more of them buy is known only for a plain "
            "mean: add the score itself to the pilot's metrics, and name it with --metric."
        )
    if not plan.gaps_if_doubled:
        return
    samples, trials = ("tasks", "trials") if pilot.trial == "attempts" else ("samples", "runs")
    better, worse = (samples, trials) if plan.buys_more == "samples" else (trials, samples)
    lead = f"More {better} buy {'about as much as' if plan.buys_more == 'either' else 'more than'} more {worse}."
    now, by_samples, by_trials = map(units.rough, plan.gaps_if_doubled)
    text = (
        f"The pilot's {pilot.samples:,} {samples} and {pilot.trials:.3g} {trials} detect a gap of {now}. Twice the "
        f"{samples} would detect {by_samples}, and twice the {trials} {by_trials}. The other figures keep its {trials}."
    )
    yield Paragraph(text, lead)


def _noise_caveats(settings: PowerSettings, pilot: NoisyPilot) -> Iterator[str]:
    if len(pilot.models) == 1:
        yield f"This assumes two unrelated models whose {pilot.metric} varies as that of {pilot.models[0]} does."
        yield "Models that find the same samples hard need fewer, as a pilot with both would show."
    else:
        yield f"This assumes that a difference in {pilot.metric} varies as it does for {' and '.join(pilot.models)}."
    if pilot.noise.units < pilot.samples:
        yield "More samples must come as more clusters, not as larger ones."
    if settings.margin and pilot.noise.max_loss and not pilot.percent:
        yield f"The gate is taken to allow for an unseen loss of {Units(False).rough(pilot.noise.max_loss)}."
    if settings.comparisons == 1 and pilot.pairs > 1:
        yield f"This is for one pair; for as many as the pilot tested, add --comparisons {pilot.pairs}."
    yield "The figures are a normal approximation, and a small pilot or a long tail makes them rough."


def _chances(settings: PowerSettings) -> str:
    where = f"in any of {settings.comparisons:,} pairs of" if settings.comparisons > 1 else "between"
    return (
        f"a real gap of that size shows {level(settings.power)} of the time, and one shows by luck {where} equal "
        f"models at most {level(settings.alpha)} of the time."
    )


def _caveats(settings: PowerSettings, assumed: Assumptions, pilot: Pilot | None) -> Iterator[str]:
    seen = ""
    if pilot:
        seen = f", as for {' and '.join(pilot.models)} on {pilot.metric} ({pilot.disagreements:,} of {pilot.samples:,})"
    share = f"{100 * assumed.discordance:.3g}%"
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
    yield "The figures are a normal approximation to McNemar's test: the exact one can have a few points less power."
