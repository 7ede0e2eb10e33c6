"""From the labels that each rater used to one set of classes. With no truth, raters are checked against each other."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs import limits
from discordant.configs.agreement import PanelOptions
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Floats, Ints
from discordant.tasks.align.labels import FRACTION, Vocabulary, code_type, label_sets, mostly
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.read.values import NUMBER, label_of, may_be_missing, missing_words, natural_order

ENOUGH_TO_TELL = 10  # ratings, below which labels of a rater's own may be chance


@dataclass(frozen=True)
class RatingClasses:
    names: list[str]
    lookups: list[Ints]  # for each rater, from its own codes to the classes', with −1 for no rating
    notes: list[str]


def scale_grades(scale: Sequence[str]) -> list[str]:
    """Return the grades of `--scale` as labels. Refuse a scale with fewer than two, or with a repeat."""
    grades = [label_of(grade) for grade in scale]
    if grades and (len(grades) < 2 or "" in grades or len(set(grades)) < len(grades)):
        raise InputError(
            f"--scale can't be {','.join(scale)}: it needs two grades or more, each once.",
            "Write them in order, with commas between, as in --scale low,medium,high.",
        )
    return grades


def scale_values(grades: Sequence[str]) -> Floats:
    """Return what each grade stands for: its own number where all are numbers in order, else its place."""
    if all(NUMBER.fullmatch(grade) for grade in grades):
        values = np.array([natural_order(grade)[1] for grade in grades])
        if np.all(np.diff(values) > 0) or np.all(np.diff(values) < 0):
            return values
    return np.arange(len(grades), dtype=np.float64)


def rating_classes(runs: Sequence[AlignedRun], settings: PanelOptions) -> RatingClasses:
    """Return the classes that the raters use, and each rater's codes for them."""
    used = [_label_counts(rater) for rater in runs]
    total: Counter[str] = Counter()
    for counts in used:
        total.update(counts)
    grades = scale_grades(settings.scale)
    gaps = [] if settings.trust_labels else _gap_words(total, grades)
    notes = [f'"{word}" was read as no rating, {counted(total.pop(word), "time")}.' for word in gaps]
    names = grades or _distinct(total, settings.trust_labels)
    vocabulary = Vocabulary(names)
    codes = {label: code for label in total if (code := vocabulary.code(label)) is not None}
    if recased := sorted(label for label, code in codes.items() if label != names[code]):
        notes.append(f'Letter case was ignored, so that "{recased[0]}" is "{names[codes[recased[0]]]}".')

    if grades:
        _check_scale(runs, [counts.keys() - codes.keys() - set(gaps) for counts in used], grades)
    else:
        by_class: list[Counter[str]] = [Counter() for _ in used]
        for counts, merged in zip(used, by_class, strict=True):
            for label in counts.keys() & codes.keys():
                merged[names[codes[label]]] += counts[label]
        notes += _check_shared_labels(runs, by_class, settings.trust_labels)
        _refuse_other_than_classes(names, settings.trust_labels)
    lookups = [
        np.array([-1, *(codes.get(label, -1) for label in rater.labels.unknown_labels)], code_type(len(names)))
        for rater in runs
    ]
    return RatingClasses(names, lookups, notes)


def _label_counts(rater: AlignedRun) -> dict[str, int]:
    counts = rater.answer_counts()[1:].tolist()
    return {label: count for label, count in zip(rater.labels.unknown_labels, counts, strict=True) if count}


def _gap_words(labels: Mapping[str, int], grades: Sequence[str]) -> list[str]:
    """Return the labels that mean no rating. Among words, and with no scale to say, "N/A" could as well be a class."""
    scale = Vocabulary(grades)
    certain = missing_words(labels)
    words = [word for word in certain or sorted(filter(may_be_missing, labels)) if scale.code(word) is None]
    if words and not grades and not certain:
        raise InputError(
            f'the label "{words[0]}", given {counted(labels[words[0]], "time")}, could be a class or a missing rating.',
            f"Use --label-map {shlex.quote(words[0] + '=')} if it is no rating, or --trust-labels if it is a class.",
        )
    return words


def _distinct(labels: Mapping[str, int], trusted: bool) -> list[str]:
    """Return the classes in order, each in its most common spelling."""
    rarest_first = sorted(labels, key=lambda label: (labels[label], label))
    return sorted({label if trusted else label.casefold(): label for label in rarest_first}.values(), key=natural_order)


def _check_scale(runs: Sequence[AlignedRun], outside: Sequence[set[str]], grades: Sequence[str]) -> None:
    for rater, labels in zip(runs, outside, strict=True):
        if labels:
            raise InputError(
                f"{rater.model_table.shown} has labels that are not on the scale: "
                f"{listed(sorted(labels, key=natural_order))}. The scale is {listed(grades, most=20)}.",
                "Add them to --scale, or say what they mean with --label-map FROM=TO; an empty TO is no rating."
                + _spare_column_hint(rater),
            )


def _spare_column_hint(rater: AlignedRun) -> str:
    """Return a further way out, for a spare column that was only taken for a rater's."""
    if not rater.model_table.guessed:
        return ""
    return " If that column is no rater's, use --exclude, or name the raters' columns with --raters."


def _check_shared_labels(runs: Sequence[AlignedRun], used: Sequence[Counter[str]], trusted: bool) -> list[str]:
    """Refuse a rater who mostly uses labels that no other does, and warn of a few such labels."""
    users = Counter(label for counts in used for label in counts)
    private = [sorted((label for label in counts if users[label] == 1), key=natural_order) for counts in used]
    order = sorted(range(len(used)), key=lambda rater: -len(private[rater]))
    may_refuse = not trusted and sum(map(bool, used)) >= 2
    for rater in order:
        counts, model_table = used[rater], runs[rater].model_table
        enough = model_table.guessed or counts.total() >= ENOUGH_TO_TELL
        share = sum(counts[label] for label in private[rater]) / max(counts.total(), 1)
        if may_refuse and enough and share > 0.9:
            others = sorted(users.keys() - set(private[rater]), key=natural_order)
            raise InputError(
                f"{model_table.shown} has labels that no other rater uses: {listed(private[rater], most=4)}, against "
                f"{listed(others, most=4)}.",
                "Say what they mean with --label-map RATER:FROM=TO, or use --trust-labels if they really are other "
                f"classes.{_spare_column_hint(runs[rater])}",
            )
    lone = [f'"{label}" ({runs[rater].model_table.model})' for rater in order for label in private[rater][:4]]
    warning = (
        f"Some labels are used by one rater alone: {listed(lone, most=4, total=sum(map(len, private)))}. "
        "If they are typing errors or another encoding, say what they mean with --label-map."
    )
    return [warning] if lone else []


def _refuse_other_than_classes(names: Sequence[str], trusted: bool) -> None:
    if not trusted and len(names) > 50 and mostly(FRACTION, names):
        raise InputError(
            f"the ratings are measurements ({listed(names, most=3)}), not classes.",
            "Round them to grades and give those with --scale.",
        )
    if not trusted and (sets := label_sets(names)):
        raise InputError(
            f"the ratings are multi-label ({listed(sets, most=3)}), but agreement takes one class for each item.",
            "Measure one label at a time, as yes or no, or use --trust-labels to treat each set as one class.",
        )
    limits.check("classes", len(names), limits.RATED_CLASSES, "If the ratings are free text, sort them into classes.")
