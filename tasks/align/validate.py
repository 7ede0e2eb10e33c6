"""Whether aligned models may be compared: the refusals that need all of them in view, and what to tell the reader."""

import difflib
import re
import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from discordant.configs.errors import InputError
from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import ReadOptions
from discordant.configs.words import clipped, counted, listed, nearest
from discordant.tasks.align.ids import EXAMPLES, ROUNDED_HINT
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun, Difference
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, ID, PREDICTION, PROBABILITY, TRUTH
from discordant.tasks.read.load import LoadedSource
from discordant.tasks.read.model_table import ModelTable

STRAY_ROWS = 3


def check_kinds(model_tables: Sequence[ModelTable], reading: ReadOptions) -> None:
    """Refuse models that hold different things, and settings that name a model or a column that isn't there."""

    def holds(model_table: ModelTable) -> str:
        scores = [f'the score "{name}"' for name in model_table.scores]
        if PREDICTION in model_table.columns:
            scores.insert(0, "predicted labels")
        if model_table.named(PROBABILITY):
            scores.insert(0, "probabilities")
        return " and ".join(scores)

    for model_table in model_tables:
        if holds(model_table) != holds(model_tables[0]):
            raise InputError(
                f"{model_tables[0].shown} holds {holds(model_tables[0])}, "
                f"but {model_table.shown} holds {holds(model_table)}.",
                "Name the column that all have with --prediction-column or --score-column, or use --exclude.",
            )
    check_named_models(model_tables, reading)
    if reading.run_column and all(model_table.run is None for model_table in model_tables):
        hint = nearest(reading.run_column, model_tables[0].header)
        raise InputError(f'no file has the column "{reading.run_column}", which --run-column names.{hint}')


def check_named_models(model_tables: Sequence[ModelTable], reading: ReadOptions, noun: str = "model") -> None:
    """Refuse a label map or a threshold for a model that isn't there."""
    models = [model_table.model for model_table in model_tables]
    thresholds = reading.threshold if isinstance(reading.threshold, dict) else {}
    for setting, names in (("the label map", reading.label_map), ("a threshold", thresholds)):
        for name in names:
            if name not in (EVERY_MODEL, *models, *reading.exclude) and not reading.models:
                raise InputError(f'{setting} is for "{name}", but there is no such {noun}.{nearest(name, models)}')


def check_stray_models(model_tables: Sequence[ModelTable], reading: ReadOptions) -> None:
    """Refuse a name that only a row or two of a long table have, such as a typing error or a row of totals."""
    if reading.benchmark or all(part.series is None for table in model_tables for part in table.parts):
        return  # in a suite, a model may rightly have few samples
    rows = Counter[str]()
    for table in model_tables:
        rows[table.model] += table.length
    most = max(rows.values())
    for table in model_tables:
        name, count = table.model, rows[table.model]
        if table.parts[0].series is None or name in reading.models or count > min(STRAY_ROWS, most // 5):
            continue
        short = [model for model in rows if count < rows[model] <= most - count]
        alike = difflib.get_close_matches(name, short, n=1) or [model for model in short if rows[model] + count == most]
        if reading.missing == "wrong" and not alike:
            continue
        way_out = f"use --exclude {shlex.quote(name)} to leave {'it' if count == 1 else 'them'} out."
        join = f"If that is {alike[0]}, use --rename {shlex.quote(f'{name}={alike[0]}')}" if len(alike) == 1 else ""
        raise InputError(
            f'{table.parts[0].shown} has only {counted(count, "row")} of the model "{name}", where another has '
            f"{most:,}, so that looks like a stray name.",
            f"{join}; else {way_out}" if join else f"Mend the name, or {way_out}",
        )


def check_filters(loaded: Sequence[LoadedSource], reading: ReadOptions) -> list[str]:
    """Refuse to pair scores of different filters unless the user named both, and then return a warning."""
    users: dict[str, dict[str, str]] = {}
    for source in loaded:
        for task, name in source.filters.items():
            users.setdefault(task, {}).setdefault(name, source.shown)
    mixed = {task: filters for task, filters in users.items() if len(filters) > 1}
    warnings = []
    for task, filters in mixed.items():
        who = " and ".join(f'"{name}" in {shown}' for name, shown in filters.items())
        fault = f"task {task} was scored under different filters: {who}."
        if not set(filters) <= set(reading.filter):
            both = " ".join(f"--filter {shlex.quote(name)}" for name in filters)
            raise InputError(
                f"the {fault} A gap could come from how answers were extracted.",
                f"Evaluate the models with one filter, or give {both} to compare them all the same.",
            )
        warnings.append(f"The {fault}")
    return warnings[:1]


def check_id_columns(model_tables: Sequence[ModelTable], reference: ModelTable, reading: ReadOptions) -> list[str]:
    """Refuse to match one file's row numbers with another's real ids. Return a warning about unused ids."""
    tables = {
        model_table.parts[0].shown: Header(model_table.header, model_table.parts[0].shown)
        for model_table in (reference, *model_tables)
    }
    if reading.align == "position":
        unused = [shown for shown, header in tables.items() if header.likely_id()]
        warning = f"Rows were paired by position, though there is an id column in {listed(unused, most=3)}."
        return [warning] if len(unused) > 1 else []
    if reading.id_column or any(len(model_table.named(ID)) > 1 for model_table in model_tables):
        return []
    chosen = {header.likely_id(): header for header in tables.values() if header.likely_id()}
    for name, header in chosen.items():
        for other in chosen.keys() - {name}:
            if other in header.keys:
                raise InputError(
                    f'{header.shown} has the columns "{name}" and "{other}", and {chosen[other].shown} only the '
                    f"latter, so they may number samples differently.",
                    f"Choose with --id-column {other}.",
                )
    return []


def check_spelling(model: AlignedRun, reference: str) -> None:
    """Refuse ids of which most that fail to match are the reference's, spelled another way."""
    own_rounded, their_rounded = model.match.rounded
    if bool(own_rounded) != bool(their_rounded):
        culprit, other = (model.model_table.shown, reference) if own_rounded else (reference, model.model_table.shown)
        raise InputError(
            f"{culprit} has ids such as {own_rounded or their_rounded}, which {other} lacks. They seem to have been "
            "rounded, as spreadsheets do to long numbers.",
            ROUNDED_HINT,
        )
    alike = model.match.lookalikes
    if alike and 2 * alike.count > min(model.match.absent, model.match.outside):
        raise InputError(
            f"{model.model_table.shown} spells {counted(alike.count, 'id') if alike.exact else 'many ids'} differently "
            f'from {reference}: "{alike.found}" for "{alike.expected}". Ids are text, so leading zeros, decimals and '
            "letter case count.",
            "Save the ids the same way in both; spreadsheets and pandas change them unless they are read as text.",
        )


def _check_model_names(runs: Sequence[AlignedRun], index: Index) -> None:
    """Refuse what looks like one model whose rows are spread over two spellings of its name."""
    by_letters: dict[str, AlignedRun] = {}
    for run in runs:
        other = by_letters.setdefault(re.sub(r"[\W_]", "", run.model_table.model.casefold()), run)
        first, second = other.model_table.model, run.model_table.model
        if first == second or not any(spelling.match.absent or spelling.match.outside for spelling in (run, other)):
            continue
        only_case = first.casefold() == second.casefold()
        problem = (
            f"the models {first}, {second} differ only in {'letter case' if only_case else 'punctuation or case'}, and "
            "don't have the same samples."
        )
        if run.match.absent + other.match.absent >= index.size:
            join = shlex.quote(f"{second}={first}")
            raise InputError(problem, f"If they are one model, use --rename {join}. If they are two, rename one.")
        if only_case:
            raise InputError(problem, "They share some, so tell them apart with --rename, or use --exclude.")


def check_ids_correspond(runs: Sequence[AlignedRun], index: Index, reference: ModelTable, reading: ReadOptions) -> None:
    """Refuse ids that fail to match for a reason that no choice of --missing would mend."""
    if not reading.benchmark:  # in a suite, models rightly differ in their samples
        _check_model_names(runs, index)
    for model in runs:
        absent, outside = model.match.absent, model.match.outside
        if model.model_table.by_position and (absent or outside):
            raise InputError(
                f"{model.model_table.shown} has {counted(index.size - absent + outside, 'row')}, but "
                f"{reference.shown} has {index.size:,}, so they can't be paired by position.",
                "Save an id with each row. If a file lacks a header, its first row was taken for one: use --no-header.",
            )
        check_spelling(model, reference.shown)
        if absent == index.size and not (reading.benchmark and reference.model):
            raise InputError(
                f"{model.model_table.shown} shares no id with {reference.shown}: it has "
                f"{model.match.outside_ids}, against "
                f"{index.show_ids(np.arange(min(EXAMPLES, index.size)), index.size)}.",
                "Check --id-column, and that both are from the same test set.",
            )


def check_same_samples(
    runs: Sequence[AlignedRun], reference: ModelTable, has_labels: bool, ignored: Sequence[str] = ()
) -> list[str]:
    """Refuse files that disagree on what a sample is. Return warnings for what the user has settled."""
    warnings = []
    for name in dict.fromkeys(name for model in runs for name in model.match.differs if name not in ignored):
        odd = [model for model in runs if name in model.match.differs]
        found = {_table_of(model.model_table): model.match.differs[name] for model in odd}
        details = "; ".join(f"{file} on {_difference(difference)}" for file, difference in list(found.items())[:4])
        details += f"; and {len(found) - 4} more" if len(found) > 4 else ""
        if name == FINGERPRINT:
            raise InputError(
                f"the documents behind some ids differ from those of {reference.shown}: {details}.",
                "These runs saw different versions of the task, so their samples can't be paired. "
                "Evaluate them again on one version, or use --exclude.",
            )
        if name == TRUTH and not has_labels:
            raise _truth_error(runs, odd, reference, details)
        what = "truth" if name == TRUTH else f'column "{name.removeprefix(ATTRIBUTE)}"'
        caution = " Those models may have seen another version of the test set." if name == TRUTH else ""
        warnings.append(f"The {what} was taken from {reference.parts[0].shown}. It differs in {details}.{caution}")
    return warnings


def _table_of(model_table: ModelTable) -> str:
    """Name the file, and the model too where it has rows of its own there."""
    return model_table.parts[0].shown if model_table.parts[0].series is None else model_table.shown


def _difference(found: Difference) -> str:
    example = ""
    if found.example:
        example = '; there the first id has "{}", not "{}"'.format(*map(clipped, found.example))
    return f"{counted(found.count, 'id')} ({found.ids}{example})"


def _truth_error(
    runs: Sequence[AlignedRun], odd: Sequence[AlignedRun], reference: ModelTable, details: str
) -> InputError:
    # The reference is merely first by name, so it may itself be the odd one out.
    verdicts = Counter(str(model.match.differs.get(TRUTH)) for model in runs)
    usual = max(verdicts, key=lambda verdict: (verdicts[verdict], verdict == "None"))
    majority = [model.model_table for model in runs if str(model.match.differs.get(TRUTH)) == usual]
    others = dict.fromkeys(model.model_table.model for model in runs if model.model_table not in majority)
    part = majority[0].parts[0]
    labels = f"--labels {shlex.quote(part.shown)}" if part.series is None else "--labels FILE"
    problem = f"the files disagree on the truth. {_table_of(reference)} differs from {details}."
    if 2 * len(majority) <= len(runs):
        return InputError(problem, "Give the file whose truth holds with --labels, or leave models out with --exclude.")
    exclude = " ".join(f"--exclude {shlex.quote(name)}" for name in others) if len(others) <= 8 else "--exclude"
    return InputError(
        problem,
        f"Use {labels} to score all models against that truth, which {len(majority)} of the {len(runs)} models share; "
        f"or {exclude} to leave the others out.",
    )


def rows_outside(runs: Sequence[AlignedRun]) -> dict[str, int]:
    """Return the number of rows outside the test set, for each model that has any."""
    return {run.model_table.model: run.match.outside for run in runs if run.match.outside}
