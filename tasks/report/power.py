"""The answers to questions on sample size, in sentences that state their assumptions."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from discordant.configs.power import PowerSettings
from discordant.configs.words import counted, level, sentences
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.tasks.report.document import Document, Paragraph
from discordant.tasks.report.phrases import Units
from discordant.tasks.results.power import Assumptions, Pilot, SamplePlan

POINTS = Units(percent=True)


@dataclass(frozen=True)
class Answer:
    name: str  # of its figure, for programs
    figure: float | None
    lead: str
    text: str


def power_report(settings: PowerSettings, plan: SamplePlan) -> Document:
    """Put each answer in a sentence, and then what they assume."""
    answers = []
    if settings.gap and plan.samples_for_gap:
        answers.append(_for_gap(settings.gap, plan.samples_for_gap, settings))
    if settings.margin and plan.samples_for_margin:
        answers.append(_for_margin(settings.margin, plan.samples_for_margin, plan.clusters_for_margin, settings))
    if plan.samples:
        answers.append(_for_samples(plan.samples, plan.detectable_gap, settings, plan.assumed))
    opening = [Paragraph(f" {answer.text}", answer.lead) for answer in answers]
    opening.append(Paragraph(sentences(*_caveats(settings, plan.assumed, plan.pilot))))
    details = {answer.name: answer.figure for answer in answers} | asdict(plan.assumed)
    return Document("Size of a test set", opening, details=details | {"power": settings.power, "alpha": settings.alpha})


def _for_gap(gap: float, needed: int, settings: PowerSettings) -> Answer:
    lead = f"Detecting a gap of {POINTS.amount(gap)} takes about {counted(needed, 'sample')}."
    return Answer("samples_for_gap", needed, lead, f"With that many, {_chances(settings)}")


def _for_margin(margin: float, needed: int, clusters: int | None, settings: PowerSettings) -> Answer:
    lead = f"A gate with a margin of {POINTS.amount(margin)} takes about {counted(needed, 'sample')}."
    text = (
        f"With that many, a model that is exactly as accurate as the baseline passes {level(settings.power)} of the "
        f"time, and one that is worse by the margin about {level(settings.alpha)} of the time. If you expect yours to "
        "be slightly worse, plan for more."
    )
    if settings.comparisons > 1:
        text += f" That is for {settings.comparisons:,} candidates, which share α."
    if clusters:
        text += f" They must come in {clusters:,} clusters or more, unless --max-loss bounds what one can lose."
    return Answer("samples_for_margin", needed, lead, text)


def _for_samples(samples: int, gap: float | None, settings: PowerSettings, assumed: Assumptions) -> Answer:
    size = counted(samples, "sample")
    if gap is None:
        advice = "Ask with --gap how many samples the gap that matters to you would take."
        return Answer("detectable_gap", None, f"A test set of {size} is too small to detect any gap.", advice)
    text = f"With them, {_chances(settings)} If a smaller gap matters to you, you need more samples."
    if gap > assumed.discordance:
        text += " That gap is more than the disagreement below allows, so it is for models that disagree that often."
    return Answer("detectable_gap", gap, f"The smallest gap that {size} can detect is about {POINTS.rough(gap)}.", text)


def _chances(settings: PowerSettings) -> str:
    where = f"in any of {settings.comparisons:,} pairs of" if settings.comparisons > 1 else "between"
    return (
        f"a real gap of that size shows {level(settings.power)} of the time, and one shows by luck {where} equal "
        f"models at most {level(settings.alpha)} of the time."
    )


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
    yield "The figures are a normal approximation to McNemar's test: the exact one can have a few points less power."
