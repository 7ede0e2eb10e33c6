"""Refuses answers that are not labels in the truth's encoding, and says what they seem to be."""

import re
import shlex
from collections.abc import Sequence

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed
from discordant.tasks.align.index import Index
from discordant.tasks.align.relabelling import find_translation
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.read.column_search import choice_of, first_rows
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.model_table import Part
from discordant.tasks.read.sources.registry import open_table
from discordant.tasks.read.table import column_key
from discordant.tasks.read.values import NUMBER, natural_order

_LIKE_A_PREDICTION = re.compile(r"pred|class|label|answer|output|guess|decision|hat$", re.IGNORECASE)

# What is wrong and the way out, for each result of `encoding_problem` that no label map can mend.
_NOT_LABELS = {
    "probabilities": (
        "holds probabilities or scores, not labels",
        "If it is the probability of the positive class, use --threshold 0.5 or --metric roc_auc; if it grades each "
        "sample, name it with --score-column.",
    ),
    "label sets": (
        "holds lists or sets, and the truth doesn't",
        "If they are tags, say what separates them with --label-separator. If they are the classes' probabilities, "
        "name their column with --probability-column.",
    ),
    "free text": (
        "holds free text, not labels",
        "Extract the label from each answer first, or use --trust-labels to count every such answer as wrong.",
    ),
}


def check_labels(runs: Sequence[AlignedRun], index: Index, reading: ReadOptions) -> None:
    """Refuse a run whose answers are not labels in the truth's encoding."""
    for model in runs:
        problem, model_table = model.labels.problem, model.model_table
        counts = model.answer_counts()
        no_model = model_table.guessed and 2 * counts[: len(index.classes)].sum() <= index.size - model.match.absent
        if not no_model and (not problem or reading.trust_labels):
            continue
        names = [*index.classes, "", *model.labels.unknown_labels]
        used = sorted((name for name, count in zip(names, counts, strict=True) if count and name), key=natural_order)
        both = f"{listed(used, most=12) or 'nothing'}, but the truth's classes are {listed(index.classes, most=12)}"
        if no_model:
            column = model_table.guessed_column or model_table.model
            raise InputError(
                f'{model_table.parts[0].shown} has no prediction column, and its column "{column}" '
                f"doesn't look like a model's: it holds {both}.",
                f"Name the models' columns with --models, one at a time, or the one column "
                f"of predictions with --prediction-column; or use --exclude {shlex.quote(model_table.model)}.",
            )
        fault, way_out = _NOT_LABELS.get(problem or "") or ("seems to use another encoding than the truth", "")
        if problem == "probabilities" and len(index.classes) != 2:
            way_out = (
                "Save the predicted label, or a probability for each class for --probability-column. If it grades "
                "each sample, name it with --score-column. If it is a predicted number, use --metric mae."
            )
        if others := _columns_of_classes(model_table.parts[0], index, reading):
            way_out = f"Another column holds the truth's classes. Use {choice_of('prediction_column', others)}."
        raise InputError(f"{model_table.shown} {fault}: it predicts {both}.", way_out or _map_advice(model, index))


def _map_advice(model: AlignedRun, index: Index) -> str:
    translation = find_translation(model, index)
    how = (
        f"label_map in the settings or perhaps {translation.advice()}" if translation else "--label-map MODEL:FROM=TO."
    )
    return (
        f"Say what its answers mean, with {how}\n"
        "If they really are invalid answers, or classes that this test set lacks, --trust-labels counts them as wrong."
    )


def _columns_of_classes(part: Part, index: Index, reading: ReadOptions) -> list[str]:
    """Return the columns, other than the truth, that could be the predicted labels, as Weka's `predicted` is."""
    truths = [column_key(reading.label_column)] if reading.label_column else USUAL_NAMES["label_column"]
    names = [name for name in part.header if name and column_key(name) not in truths]
    if all(NUMBER.fullmatch(name) or name in ("true", "false") for name in index.classes):
        names = list(filter(_LIKE_A_PREDICTION.search, names))  # any flag or count holds such values too
    if part.origin is None:
        return []
    try:
        table = open_table(*part.origin)
        columns = first_rows(table, [part.header.index(name) for name in names])
    except (InputError, OSError):  # a download is gone by now, and a column that wasn't needed may be unreadable
        return []
    vocabulary, fitting = index.vocabulary, []
    for name, column in zip(names, columns, strict=True):
        codes = {vocabulary.code(vocabulary.spell(text)) for text in column.drop_nulls().unique()}
        if len(codes) > 1 and None not in codes:
            fitting.append(name)
    return fitting
