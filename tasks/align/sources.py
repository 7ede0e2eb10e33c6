"""Which tables define the test set, and which supply its truth and its attributes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import nearest
from discordant.tasks.align.index import IndexSpec
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.shards import IndexSources
from discordant.tasks.align.tables import ReadTables
from discordant.tasks.read.column_search import Header, choice_of
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.tag_columns import TAG
from discordant.tasks.read.units import spare_among

_LIKE_A_TRUTH = re.compile(r"^(answer|class|y|expected|reference|true)$|label|truth|target|gold", re.IGNORECASE)
_LIKE_AN_ANSWER = re.compile(r"pred|model|output|prob|score", re.IGNORECASE)


def find_sources(
    read: ReadTables,
    reading: ReadOptions,
    spec: IndexSpec,
    attributes: Sequence[str],
    numbers: Sequence[str],
    units: Sequence[str],
) -> IndexSources:
    """Return the tables from which to build the index first: the labels, or else one model's.

    `attributes` are the columns that the settings name, `numbers` those that the metrics read, and `units` those that
    may mark dependent samples.
    """
    named = [*attributes, *(name for name in numbers if name not in read.models[0].scores)]
    unasked = [ATTRIBUTE + name for name in units if name not in named]
    columns = [TRUTH] if spec.truths else []
    columns += [ATTRIBUTE + name for name in dict.fromkeys([*named, *units])]
    spare = spare_among(read.labels, read.models)
    unasked += spare
    columns += spare
    if any(FINGERPRINT in table.columns for table in [*read.models, *filter(None, [read.labels])]):
        columns.append(FINGERPRINT)
    if read.labels is None:
        return IndexSources([_find_reference(read.models, columns, reading)], columns, unasked=unasked)
    borrowed = [name for name in columns if name not in (TRUTH, *read.labels.columns)]
    borrowed = [name for name in borrowed if any(name in table.columns for table in read.models)]
    columns = [name for name in columns if name not in borrowed]
    reference = _find_reference([read.labels], columns, reading)
    lenders = [_find_reference(read.models, borrowed, reading)] if borrowed else []
    return IndexSources([reference], columns, lenders, borrowed, unasked)


def widen_sources(sources: IndexSources, runs: Sequence[AlignedRun], has_labels: bool) -> IndexSources | None:
    """Return wider sources if aligning showed that these lack some samples, or some samples' attributes."""
    if not has_labels:
        by_further_ids: dict[int, ModelTable] = {}
        for run in sorted(runs, key=lambda run: [name not in run.model_table.columns for name in sources.columns]):
            if run.match.outside:
                by_further_ids.setdefault(run.match.outside_sum, run.model_table)
        return replace(sources, tables=[*sources.tables, *by_further_ids.values()]) if by_further_ids else None
    if not any(run.match.absent for run in runs if run.model_table in sources.lenders):
        return None
    able = [run for run in runs if set(sources.borrowed) <= set(run.model_table.columns)]
    complete = [run for run in able if not run.match.absent]
    return replace(sources, lenders=[run.model_table for run in complete[:1] or able])


def _find_reference(model_tables: Sequence[ModelTable], columns: Sequence[str], reading: ReadOptions) -> ModelTable:
    """Return the first table that has all the `columns`, and refuse tables of which none has."""
    reference = max(
        model_tables,
        key=lambda model_table: (TRUTH in model_table.columns, sum(name in model_table.columns for name in columns)),
    )
    header = Header(reference.header, reference.shown).describe()
    for name in columns:
        if name == TRUTH and name not in reference.columns:
            wanted = reading.label_column
            lack = (
                f'no column "{wanted}".{nearest(wanted, reference.header)}' if wanted else "no column with the truth."
            )
            likely = [
                column
                for column in reference.header
                if _LIKE_A_TRUTH.search(column) and not _LIKE_AN_ANSWER.search(column)
            ]
            likely = [column for column in likely if column != reading.prediction_column]
            other_way = ", or give a file of ids and labels with --labels" if reference.model else ""
            other_way += ", or a column for each tag with --tag-column" if reference.named(TAG) else ""
            raise InputError(
                f"{reference.parts[0].shown} has {lack} {header}",
                f"Name the truth's column with {choice_of('label_column', likely)}{other_way}.",
            )
        if name not in reference.columns:
            name = name.removeprefix(ATTRIBUTE)
            raise InputError(
                f'{reference.parts[0].shown} has no column "{name}".{nearest(name, reference.header)}', header
            )
    return reference
