"""Refuses answers that are not labels in the truth's encoding, and says what they seem to be."""

import shlex
from collections.abc import Sequence

import numpy as np

from discordant.configs.errors import InputError, listed
from discordant.configs.reading import Reading
from discordant.tasks.align.index import Index
from discordant.tasks.align.match import AlignedRun
from discordant.tasks.read.values import natural_order

MOST_SUGGESTED = 10

# What is wrong and the way out, for each result of `encoding_problem` that no label map can mend.
_NOT_LABELS = {
    "probabilities": (
        "holds probabilities or scores, not labels",
        "Use --threshold 0.5 to turn a binary model's probability into labels, or --score-column for a per-sample "
        "score.",
    ),
    "label sets": (
        "holds lists, as multi-label data or class probabilities do, which Discordant doesn't support yet",
        "Save one label per sample, or a score per sample for --score-column.",
    ),
    "free text": (
        "holds free text, not labels",
        "Extract the label from each answer first, or use --trust-labels to count every such answer as wrong.",
    ),
}


def check_labels(runs: Sequence[AlignedRun], index: Index, reading: Reading) -> None:
    for model in runs:
        problem, model_table = model.facts.get("problem"), model.model_table
        if not model_table.has_predictions:
            continue
        counts = model.entry.array("counts")
        no_model = model_table.guessed and 2 * counts[: len(index.classes)].sum() <= index.size - model.facts["absent"]
        if not no_model and (not problem or reading.trust_labels):
            continue
        names = [*index.classes, "", *model.facts["strays"]]
        used = sorted((name for name, count in zip(names, counts, strict=True) if count and name), key=natural_order)
        both = f"{listed(used, most=12) or 'nothing'}, but the truth's classes are {listed(index.classes, most=12)}"
        if no_model:
            raise InputError(
                f'{model_table.parts[0].shown} has no prediction column, and its column "{model_table.model}" doesn\'t look like a '
                f"model's: it holds {both}.",
                f"Name the models' columns with --models, one at a time, or the one column "
                f"of predictions with --prediction-column; or use --exclude {shlex.quote(model_table.model)}.",
            )
        fault, way_out = _NOT_LABELS.get(problem or "") or (
            "seems to use another encoding than the truth",
            _suggested_map(model, index, names, used),
        )
        raise InputError(f"{model_table.shown} {fault}: it predicts {both}.", f"{way_out}")


def _suggested_map(model: AlignedRun, index: Index, names: list[str], used: Sequence[str]) -> str:
    # An answer most likely means the class that draws it most readily. By counts alone, a large class would get all.
    truth, codes = index.truth(), model.codes()
    support = np.bincount(truth)
    likely = {
        name: index.classes[(np.bincount(truth[codes == names.index(name)], minlength=len(support)) / support).argmax()]
        for name in used[:50]
    }
    changes = {answer: meaning for answer, meaning in likely.items() if answer != meaning}
    if len(set(likely.values())) < len(likely):  # too weak a model to tell by, so leave valid answers as they are
        changes = {answer: meaning for answer, meaning in changes.items() if answer not in index.classes} or changes
    flags = [
        shlex.quote(f"--label-map={model.model_table.model}:{answer}={meaning}") for answer, meaning in changes.items()
    ]
    example = " ".join(flags[:MOST_SUGGESTED]) + (" ..." if len(flags) > MOST_SUGGESTED else "")
    return (
        f"Say what its answers mean, with label_map in the settings or perhaps {example or '--label-map FROM=TO'}\n"
        "If they really are invalid answers, --trust-labels counts them as wrong."
    )
