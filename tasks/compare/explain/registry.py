"""The explainers, in the order in which they add to the findings."""

from discordant.tasks.compare.aggregates import Aggregates
from discordant.tasks.compare.explain.answers import Answers
from discordant.tasks.compare.explain.base import Explainer
from discordant.tasks.compare.explain.classes import Classes, HiddenLosses
from discordant.tasks.compare.explain.contrasts import Contrasts
from discordant.tasks.compare.explain.profiles import Curves, Errors, Reliability, Tags
from discordant.tasks.compare.explain.samples import ChangedSamples
from discordant.tasks.compare.explain.similarity import Similarity
from discordant.tasks.compare.pairing import Pairing

EXPLAINERS: list[type[Explainer]] = [
    Similarity,
    ChangedSamples,
    Answers,
    HiddenLosses,
    Classes,
    Contrasts,
    Curves,
    Reliability,
    Errors,
    Tags,
]


def choose_explainers(aggregates: Aggregates, pairing: Pairing) -> list[Explainer]:
    plan = aggregates.plan
    kinds = {field.kind for field in plan.reader.fields}
    return [
        explainer(aggregates, pairing)
        for explainer in EXPLAINERS
        if (plan.settings.explain or not explainer.optional) and (not explainer.reads or kinds & set(explainer.reads))
    ]
