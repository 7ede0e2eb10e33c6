"""The explainers, in the order in which they add to the findings."""

from discordant.tasks.decide.explain.answers import AnswerExplainer
from discordant.tasks.decide.explain.base import Explainer
from discordant.tasks.decide.explain.classes import ClassExplainer, HiddenLosses
from discordant.tasks.decide.explain.contrasts import Contrasts
from discordant.tasks.decide.explain.profiles import CurveExplainer, Errors, Reliability, Tags
from discordant.tasks.decide.explain.samples import ChangedSamples
from discordant.tasks.decide.explain.similarity import Similarity
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.measure.aggregates import Aggregates

EXPLAINERS: list[type[Explainer]] = [
    Similarity,
    ChangedSamples,
    AnswerExplainer,
    HiddenLosses,
    ClassExplainer,
    Contrasts,
    CurveExplainer,
    Reliability,
    Errors,
    Tags,
]


def choose_explainers(aggregates: Aggregates, pairing: Pairing) -> list[Explainer]:
    """Return the explainers that fit the kinds of value that were read."""
    plan = aggregates.plan
    kinds = {field.kind for field in plan.reader.fields}
    return [
        explainer(aggregates, pairing)
        for explainer in EXPLAINERS
        if (plan.explaining.explain or not explainer.optional) and (not explainer.reads or kinds & set(explainer.reads))
    ]
