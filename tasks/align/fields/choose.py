"""From what the metrics need, and what the tables hold, to the fields that are aligned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from discordant.configs.errors import InputError
from discordant.configs.reading import Reading
from discordant.stats.metrics.base import Kind, Metric
from discordant.stats.metrics.judge import GOLD
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.fields.columns import ColumnField
from discordant.tasks.align.fields.gold import GoldField
from discordant.tasks.align.fields.labels import LabelField, LabelTruth
from discordant.tasks.align.fields.numbers import NumberField, NumberTruth
from discordant.tasks.align.fields.probabilities import ProbabilityField, RankingField
from discordant.tasks.align.fields.tags import LIST_CELL, TagField
from discordant.tasks.align.index import IndexSpec
from discordant.tasks.align.labels import label_sets
from discordant.tasks.read.columns import PREDICTION, PROBABILITY, ROWS_PEEKED, TRUTH
from discordant.tasks.read.model_table import ModelTable


@dataclass(frozen=True)
class Holdings:
    """What the models' tables have to offer."""

    kinds: frozenset[Kind]  # that their predictions can be read as
    usual: Kind | None  # what they are read as, unless a metric says otherwise
    scores: Sequence[str]


def find_holdings(reading: Reading, table: ModelTable, truth: ModelTable, scores: Sequence[str]) -> Holdings:
    """`truth` is the table that has the truth, if any does."""
    probabilities = table.named(PROBABILITY)
    kinds = {Kind.RANKING, Kind.PROBABILITIES} if probabilities else set()
    if PREDICTION in table.columns and _is_multi_label(reading, truth):
        return Holdings(frozenset({Kind.TAGS}), Kind.TAGS, scores)
    if PREDICTION in table.columns:
        return Holdings(frozenset({*kinds, Kind.LABEL, Kind.NUMBER}), Kind.LABEL, scores)
    if not probabilities:
        return Holdings(frozenset(), None, scores)
    gives_labels = len(probabilities) > 1 or reading.threshold is not None
    return Holdings(frozenset({*kinds, Kind.LABEL}), Kind.LABEL if gives_labels else Kind.PROBABILITIES, scores)


def _is_multi_label(reading: Reading, truth: ModelTable) -> bool:
    if reading.label_separator or reading.trust_labels or TRUTH not in truth.columns:
        return bool(reading.label_separator)
    cells = truth.collect(truth.scan(TRUTH).head(ROWS_PEEKED)).to_series().drop_nulls().unique().cast(str).to_list()
    # Intervals such as (0, 1] are labels, and so are answers such as (A).
    return all(map(LIST_CELL.fullmatch, cells)) and ("[]" in cells or bool(label_sets(cells)))


def choose_fields(reading: Reading, metrics: Sequence[Metric], holdings: Holdings, part_of_pool: bool) -> list[Field]:
    """Those of the first metric come first. Labels and scores that no metric needs are still shown and stored."""
    for metric in metrics:
        if metric.needs.prediction not in (None, *holdings.kinds):
            raise _not_held(metric, holdings)
    kinds = [metric.needs.prediction for metric in metrics if metric.needs.prediction]
    if holdings.usual in (Kind.LABEL, Kind.TAGS) and Kind.NUMBER not in kinds:
        kinds.append(holdings.usual)
    truth = LabelTruth(reading.trust_labels, reading.exact_labels)
    if part_of_pool:
        truth = replace(truth, part_of_pool=True, positive=reading.positive)
    scores = (ProbabilityField if Kind.PROBABILITIES in kinds else RankingField)(truth, reading.positive)
    by_kind: dict[Kind, Field] = {
        Kind.LABEL: LabelField(truth, reading.positive),
        Kind.NUMBER: NumberField(),
        Kind.TAGS: TagField(reading.label_separator, reading.exact_labels, reading.trust_labels),
        Kind.RANKING: scores,
        Kind.PROBABILITIES: scores,
    }
    columns = [*holdings.scores, *(name for metric in metrics for name in metric.needs.columns)]
    of_columns = [GoldField() if name == GOLD else ColumnField(name) for name in columns]
    return list(dict.fromkeys([*(by_kind[kind] for kind in kinds), *of_columns]))


def index_spec(fields: Sequence[Field], weight: str | None, exact_labels: bool) -> IndexSpec:
    """A truth of classes comes first, so that a test set is the same whether or not it is read as numbers too."""
    truths = dict.fromkeys(field.truth for field in fields if field.truth)
    return IndexSpec(sorted(truths, key=lambda truth: isinstance(truth, NumberTruth)), weight, exact_labels)


def _not_held(metric: Metric, holdings: Holdings) -> InputError:
    needed = metric.needs.prediction
    assert needed is not None
    held = holdings.usual.value if holdings.usual else "scores"
    hints = {
        Kind.TAGS: "If a cell holds several tags, say what separates them with --label-separator.",
        Kind.RANKING: "Name their column with --probability-column.",
        Kind.PROBABILITIES: "Name their column with --probability-column.",
    }
    hint = hints.get(needed, "Name their column with --prediction-column, or choose another metric.")
    return InputError(f'the metric "{metric.name}" needs predicted {needed.value}, and these files hold {held}.', hint)
