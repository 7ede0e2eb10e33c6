"""From what the metrics need, and what the tables hold, to the fields that are aligned."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.stats.metrics.base import BaseMetric, Kind
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.fields.labels import LabelField, LabelTruth
from discordant.tasks.align.fields.lists import LIST_CELL, split_cell, without_numpy
from discordant.tasks.align.fields.numbers import NumberField, NumberTruth
from discordant.tasks.align.fields.probabilities import ProbabilityField, RankingField, TagScoreField
from discordant.tasks.align.fields.scores import holds_lists
from discordant.tasks.align.fields.tags import INDICATORS, THRESHOLD_OR_RANKING, TagField, TagTruth
from discordant.tasks.align.index import IndexSpec
from discordant.tasks.align.judge import column_field
from discordant.tasks.align.labels import FRACTION, label_sets, mostly
from discordant.tasks.read.columns import ATTRIBUTE, PREDICTION, PROBABILITY, ROWS_PEEKED, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.tag_columns import TagLabels
from discordant.tasks.read.values import MISSING_WORDS, label_of


@dataclass(frozen=True)
class Holdings:
    """What the models' tables have to offer."""

    kinds: frozenset[Kind]  # that their predictions can be read as
    usual: Kind | None  # what they are read as, unless a metric says otherwise
    scores: Sequence[str]
    tags: TagTruth | None = None  # where the truth is multi-label
    in_lists: bool = False  # whether a cell holds a probability for each class
    single: bool = False  # whether there is one column of probabilities, and so a positive class


def find_holdings(reading: ReadOptions, table: ModelTable, truth: ModelTable, scores: Sequence[str]) -> Holdings:
    """Return what the models offer, judging by one `table`. `truth` is the table with the truth, if any has it."""
    if not table.has_predictions:
        return Holdings(frozenset(), None, scores)
    probabilities, in_lists = table.named(PROBABILITY), holds_lists(table)
    if isinstance(truth, TagLabels) or _is_multi_label(reading, truth):
        columns = truth.tags if isinstance(truth, TagLabels) else ()
        tags = TagTruth(reading.label_separator, reading.exact_labels, tuple(reading.class_order), tuple(columns))
        gives_tags = PREDICTION in table.columns or reading.threshold is not None or _holds_flags(table)
        kinds = {Kind.TAGS, Kind.RANKING} if probabilities else {Kind.TAGS}
        return Holdings(frozenset(kinds), Kind.TAGS if gives_tags else Kind.RANKING, scores, tags, in_lists)
    kinds = {Kind.LABEL, Kind.RANKING, Kind.PROBABILITIES} if probabilities else {Kind.LABEL}
    if PREDICTION in table.columns:
        kinds.add(Kind.NUMBER)
    gives_labels = PREDICTION in table.columns or len(probabilities) > 1 or reading.threshold is not None
    usual, single = Kind.LABEL if gives_labels else Kind.PROBABILITIES, probabilities == [""]
    return Holdings(frozenset(kinds), usual, scores, None, in_lists, single)


def check_tag_order(reading: ReadOptions, tables: Sequence[ModelTable]) -> None:
    """Refuse --class-order where the truth and all models name their tags, or where a threshold is lacking."""

    def may_hold_places(table: ModelTable, role: str) -> bool:
        cells = (without_numpy(cell) for cell in _first_cells(table, role))
        return all(cell == "[]" or INDICATORS.fullmatch(cell) for cell in cells)

    columns = [(table, role) for table in tables for role in (TRUTH, PREDICTION) if role in table.columns]
    if reading.class_order and not any(map(holds_lists, tables)) and not any(starmap(may_hold_places, columns)):
        for table, role in columns:
            if role == PREDICTION and _holds_fractions(table):
                raise InputError(
                    f"{table.shown} has lists of probabilities or scores for its tags, and no threshold.",
                    THRESHOLD_OR_RANKING,
                )
        refuse_if_set(reading, ["class_order"], "the tags are written by name")


def _holds_fractions(table: ModelTable) -> bool:
    """Tell whether its predictions begin with lists of one length that mostly hold fractions."""
    lists = [split_cell(without_numpy(cell), None) for cell in _first_cells(table, PREDICTION)]
    values = sorted({value for items in lists for value in items})
    return len({len(items) for items in lists if items}) == 1 and mostly(FRACTION, values)


def _is_multi_label(reading: ReadOptions, truth: ModelTable) -> bool:
    if reading.label_separator or reading.trust_labels or TRUTH not in truth.columns:
        return bool(reading.label_separator)
    cells = [without_numpy(cell) for cell in _first_cells(truth, TRUTH)]
    # Intervals such as (0, 1] are labels, and so are answers such as (A).
    return all(map(LIST_CELL.fullmatch, cells)) and ("[]" in cells or bool(label_sets(cells)))


def _first_cells(table: ModelTable, role: str) -> list[str]:
    return table.collect(table.scan(role).head(ROWS_PEEKED)).to_series().drop_nulls().unique().cast(str).to_list()


def _holds_flags(table: ModelTable) -> bool:
    """Tell whether its columns for the tags begin with only 0 and 1."""
    first = table.collect(table.scan(*(PROBABILITY + name for name in table.named(PROBABILITY))).head(ROWS_PEEKED))
    cells = first.cast(pl.String).unpivot()["value"].drop_nulls().unique()
    return all(label_of(cell).casefold() in ("0", "1", "true", "false", "", *MISSING_WORDS) for cell in cells)


def choose_fields(
    reading: ReadOptions, metrics: Sequence[BaseMetric], holdings: Holdings, part_of_pool: bool
) -> list[Field]:
    """Return the fields, the first metric's first. Labels and scores that no metric needs are still kept."""
    for metric in metrics:
        other_truth = metric.needs.truth and (metric.needs.truth is Kind.TAGS) != bool(holdings.tags)
        if other_truth or metric.needs.prediction not in (None, *holdings.kinds):
            raise _not_held(metric, holdings)
    kinds = [metric.needs.prediction for metric in metrics if metric.needs.prediction]
    only_ranked = holdings.tags and Kind.RANKING in kinds and reading.threshold is None
    if holdings.usual in (Kind.LABEL, Kind.TAGS) and Kind.NUMBER not in kinds and not only_ranked:
        kinds.append(holdings.usual)
    by_kind: dict[Kind, Field]
    if holdings.tags:
        if reading.positive is not None:
            raise InputError("--positive names a class, but the truth is multi-label.", "Leave it out.")
        by_kind = {Kind.TAGS: TagField(holdings.tags), Kind.RANKING: TagScoreField(holdings.tags, None)}
    else:
        if reading.class_order and not holdings.in_lists:
            raise InputError("--class-order names the values of a list, but no cell holds one.", "Leave it out.")
        if reading.tag_column:
            raise InputError("--tag-column names tags, but the truth is not multi-label.", "Leave it out.")
        truth = _label_truth(reading, metrics, holdings, part_of_pool)
        scores = (ProbabilityField if Kind.PROBABILITIES in kinds else RankingField)(truth, reading.positive)
        by_kind = {Kind.LABEL: LabelField(truth, reading.positive), Kind.NUMBER: NumberField()}
        by_kind |= {Kind.RANKING: scores, Kind.PROBABILITIES: scores}
    columns = [*holdings.scores, *(name for metric in metrics for name in metric.needs.columns)]
    of_columns = map(column_field, columns)
    return list(dict.fromkeys([*(by_kind[kind] for kind in kinds), *of_columns]))


def _label_truth(
    reading: ReadOptions, metrics: Sequence[BaseMetric], holdings: Holdings, part_of_pool: bool
) -> LabelTruth:
    """Return how to read a truth of labels. One of a single class gets its other where it would else be refused."""
    of_positive = any(metric.needs.setting == "positive" for metric in metrics)
    needs_positive = of_positive or (holdings.single and not holdings.in_lists)
    needs_both = part_of_pool or reading.threshold is not None or (holdings.in_lists and not reading.class_order)
    return LabelTruth(reading.trust_labels, reading.exact_labels, reading.positive, needs_positive, needs_both)


def index_spec(
    fields: Sequence[Field], weight: str | None, exact_labels: bool, carried: Sequence[str], grouping: Sequence[str]
) -> IndexSpec:
    """Return how the index is read. A truth of classes comes first, so reading numbers too keeps its digest."""
    truths = dict.fromkeys(field.truth for field in fields if field.truth)
    roles = [ATTRIBUTE + name for name in carried], [ATTRIBUTE + name for name in grouping if name in carried]
    return IndexSpec(sorted(truths, key=lambda truth: isinstance(truth, NumberTruth)), weight, exact_labels, *roles)


def _not_held(metric: BaseMetric, holdings: Holdings) -> InputError:
    needed = metric.needs.prediction
    assert needed is not None
    if holdings.tags and metric.needs.truth is not Kind.TAGS:
        way_out = "--metric roc_auc" if holdings.usual is Kind.RANKING else "--metric micro_f1"
        return InputError(
            f'the metric "{metric.name}" needs one class or number for each sample, and the truth is multi-label.',
            f"Choose a metric of tags, such as {way_out}.",
        )
    held = holdings.usual.value if holdings.usual else "scores"
    hints = {
        Kind.TAGS: "If a cell holds several tags, say what separates them with --label-separator. "
        "If each tag has a column, name those with --tag-column.",
        Kind.RANKING: "Name their column with --probability-column.",
        Kind.PROBABILITIES: "Name their column with --probability-column.",
    }
    hint = hints.get(needed, "Name their column with --prediction-column, or choose another metric.")
    return InputError(f'the metric "{metric.name}" needs predicted {needed.value}, and these files hold {held}.', hint)
