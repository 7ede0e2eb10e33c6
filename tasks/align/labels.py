"""Labels as codes: the truth's classes from 0, then no answer, then a model's answers outside the classes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.words import listed, nearest
from discordant.stats.arrays import Floats, Ints, take
from discordant.stats.streams import Stream
from discordant.tasks.read.values import NUMBER, Factor, as_written, distinct, folded, label_of, natural_order

USUAL_PAIRS = (["0", "1"], ["-1", "1"], ["false", "true"])  # of classes, with the positive one last
FRACTION = re.compile(r"[+-]?(\d*[.,]\d+([eE][+-]?\d+)?|\d+[eE]-\d+)")
LABEL_SET = re.compile(r"[\[({].*[,\s].*[\])}]", re.DOTALL)
HALF_GRADE = re.compile(r"-?\d+,5")  # with a decimal comma
SENTENCE = re.compile(r"(\S+\s+){3}.*", re.DOTALL)


class Vocabulary:
    """The truth's classes. Letter case counts only among classes that the truth itself tells apart by it."""

    def __init__(self, classes: Sequence[str], exact: bool = False) -> None:
        self.classes = list(classes)
        self.spell: Callable[[str], str] = as_written if exact else label_of
        self.codes = {name: code for code, name in enumerate(classes)}
        spellings = Counter(folded(name) for name in classes)
        self._folded = {folded(name): code for name, code in self.codes.items() if spellings[folded(name)] == 1}

    def code(self, label: str) -> int | None:
        """Return a label's code, or None if it is no class."""
        return self.codes[label] if label in self.codes else self._folded.get(folded(label))

    def require(self, label: str, setting: str) -> int:
        """Return the code of a label that a `setting` names, and refuse one that is no class."""
        code = self.code(self.spell(label))
        if code is None:
            raise InputError(
                f'"{label}", which {setting} names, is not a class of the truth.{nearest(label, self.classes)}',
                f"The classes are {listed(self.classes, most=20)}.",
            )
        return code


@dataclass(frozen=True)
class Encoded:
    """A column of labels as codes."""

    codes: Stream[Ints]
    unknown_labels: list[str]  # the answers outside the classes, in the order of their codes
    recased: list[str]  # the spellings that matched a class only when letter case was ignored


def code_type(codes: int) -> np.dtype[np.signedinteger]:
    """Return the smallest signed type that holds so many codes."""
    return np.min_scalar_type(-codes - 1)


def labels_of(column: Stream[Factor], place: str) -> set[str]:
    """Return the distinct labels of a column."""
    return distinct((part.labels for part in column), place)


def encode(
    column: Stream[Factor], labels: Collection[str], vocabulary: Vocabulary, meanings: Mapping[str, str]
) -> Encoded:
    """Return the codes of a column that has these `labels`, after the user's label map `meanings`."""
    meanings = {vocabulary.spell(answer): vocabulary.spell(meaning) for answer, meaning in meanings.items()}
    any_case = {answer.casefold(): meaning for answer, meaning in meanings.items()}
    classes = len(vocabulary.classes)
    # Without a map, a label that is spelled as its class needs no look. That is most of them.
    others = labels if meanings else set(labels).difference(vocabulary.codes)
    meant = {label: meanings.get(label, any_case.get(label.casefold(), label)) for label in others}
    known = {label: vocabulary.code(label) if label else classes for label in meant.values()}
    unknown_labels = sorted((label for label, code in known.items() if code is None), key=natural_order)
    recased = [
        name for name, code in known.items() if code not in (None, classes) and name != vocabulary.classes[code or 0]
    ]
    known |= {label: classes + 1 + place for place, label in enumerate(unknown_labels)}
    codes = vocabulary.codes | {label: known[meaning] for label, meaning in meant.items()}
    dtype = code_type(classes + 1 + len(unknown_labels))

    def coded(part: Factor) -> Ints:
        lookup = [codes[label] for label in part.labels]
        if lookup == list(range(len(lookup))):  # as where the labels are the classes' numbers
            return part.codes.astype(dtype, copy=False)
        return take(np.array(lookup, dtype), part.codes)

    return Encoded(column.map(coded), unknown_labels, sorted(recased))


def truth_classes(labels: Collection[str], samples: int, place: str, trusted: bool) -> list[str]:
    """Return the distinct labels of a truth column, which must be single classes."""
    classes = sorted(filter(None, labels), key=natural_order)
    seldom_repeated = len(classes) > max(10, 0.8 * samples)
    if not trusted and (len(classes) > 50 or seldom_repeated) and mostly(FRACTION, classes):
        raise InputError(
            f"the truth in {place} holds probabilities or measurements ({listed(classes, most=3)}), not classes.",
            "For a regression, use --metric mae, rmse or r2. "
            "If each is an answer to be matched exactly, use --trust-labels.",
        )
    if not trusted and seldom_repeated and mostly(SENTENCE, classes):
        raise InputError(
            f"the truth in {place} holds free text ({listed(classes, most=2)}), not classes.",
            "Grade each sample and use --score-column. If only an exact match is right, use --trust-labels.",
        )
    if not trusted and (sets := label_sets(classes)):
        raise InputError(
            f"the truth in {place} is multi-label ({listed(sets, most=3)}).",
            f"Use --label-separator '{tag_separator(classes) or ','}', or --trust-labels to make each set a class.",
        )
    way_out = "If the truth is free text, grade each sample and use --score-column."
    limits.check(f"classes in {place}", len(classes), limits.CLASSES, way_out)
    return classes


def merged_spellings(written: Collection[str]) -> list[str]:
    """Return the ways in which a column spells one number, if any has several, as 250 and 250.0 are."""
    spellings: dict[str, list[str]] = {}
    for text in sorted(filter(NUMBER.fullmatch, written)):
        spellings.setdefault(label_of(text), []).append(text)
    most = max(spellings.values(), key=len, default=[])
    return most if len(most) > 1 else []


def label_sets(classes: Sequence[str]) -> list[str]:
    """Return the labels that look like sets: `[1, 2]`, or `a|b` where `a` and `b` are classes too."""
    lists = [name for name in classes if LABEL_SET.fullmatch(name)]
    if lists and all(name[0] + name[-1] in ("[]", "()", "{}") for name in classes):
        return lists
    known = set(classes)
    split = ((name, re.split(r"\s*[|;,]\s*", name)) for name in classes if not HALF_GRADE.fullmatch(name))
    joined = [name for name, parts in split if len(parts) > 1 and known.issuperset(parts)]
    return joined if len(joined) > 1 else []


def tag_separator(classes: Sequence[str]) -> str | None:
    """Return a sign that seems to join tags, since the same parts turn up in several classes."""
    for sign in "|;,":
        parts = Counter(
            part.strip() for name in classes if not NUMBER.fullmatch(name) for part in set(name.split(sign))
        )
        joined = [name for name in classes if sign in name and not NUMBER.fullmatch(name)]
        if any(sign == "|" or parts[part.strip()] > 1 for name in joined for part in name.split(sign)):
            return sign
    return None


def mostly(pattern: re.Pattern[str], labels: Sequence[str]) -> bool:
    """Return whether more than half of the labels match a pattern."""
    return 2 * sum(1 for label in labels if pattern.fullmatch(label)) > len(labels)


def find_positive(vocabulary: Vocabulary, positive: str | None) -> int | None:
    """Return the class that the user named, or the one that convention makes positive."""
    if positive is not None:
        return vocabulary.require(positive, "--positive")
    return 1 if vocabulary.classes in USUAL_PAIRS else None


def with_absent_classes(vocabulary: Vocabulary, positive: str | None) -> list[str]:
    """Add the other class to a truth of one. Leave any other, so that a mistyped `positive` is still refused."""
    classes = list(vocabulary.classes)
    if len(classes) != 1:
        return classes
    if positive is not None and vocabulary.code(vocabulary.spell(positive)) is None:
        return sorted([*classes, vocabulary.spell(positive)], key=natural_order)
    return next((list(pair) for pair in USUAL_PAIRS if classes[0] in pair), classes)


def require_positive(vocabulary: Vocabulary, positive: str | None) -> int:
    """Return the class that a single column of probabilities is about."""
    code, classes = find_positive(vocabulary, positive), vocabulary.classes
    if code is None and len(classes) == 2:
        raise InputError(f"is the probability that of {classes[0]} or of {classes[1]}?", "Say which with --positive.")
    if code is None:
        raise InputError(
            f"there is one column of probabilities, and the truth's classes are {listed(classes)}.",
            "Say whose it is with --positive, or give a column for each class with --probability-column.",
        )
    return code


def positive_and_negative(vocabulary: Vocabulary, positive: str | None) -> tuple[int, int]:
    """Return the classes on either side of a threshold."""
    classes = vocabulary.classes
    if len(classes) != 2:
        raise InputError(
            f"--threshold needs a truth with two classes, but it has {len(classes):,} ({listed(classes)}).",
            "Give a probability column per class with --probability-column, and no threshold.",
        )
    code = require_positive(vocabulary, positive)
    return code, 1 - code


class Confusions(NamedTuple):
    """The samples that have each truth and answer, as codes."""

    truth: Ints
    answer: Ints
    members: Floats


def encoding_problem(cells: Confusions, classes: Sequence[str], unknown_labels: Sequence[str]) -> str | None:
    """Return why these answers can't be labels in the truth's encoding, or None if they can.

    A few invalid answers are merely wrong. An encoding shows itself by answers that stand in for a class.
    """
    (truth, codes, members), size = cells, len(classes)
    counts = np.bincount(codes, members, size + 1 + len(unknown_labels))
    unknown_counts = counts[size + 1 :]
    if not unknown_counts.any():
        # Among many classes, a model that is off by one may never give the one label that would betray it.
        suspect = size > 20 and 10 * members[truth == codes].sum() < members.sum()
        numeric = suspect and all(map(NUMBER.fullmatch, (*classes, *unknown_labels)))
        return "encoding" if numeric and _is_shifted(cells, classes, unknown_labels) else None
    if size == 1 and counts[0] and len(unknown_labels) <= 20 and not mostly(FRACTION, unknown_labels):
        return None  # on a test set of one class, every mistake lies outside the truth's classes
    if unknown_counts.sum() > counts[:size].sum():
        if mostly(FRACTION, unknown_labels):
            return "probabilities"
        if mostly(LABEL_SET, unknown_labels) or label_sets(unknown_labels):
            return "label sets"
        return "free text" if len(unknown_labels) > 2 * size + 5 and not mostly(NUMBER, unknown_labels) else "encoding"
    support = np.bincount(truth, members, size)
    unused = np.flatnonzero((counts[:size] == 0) & (support > 0))
    numeric = all(NUMBER.fullmatch(label) for label in (*classes, *unknown_labels))
    if numeric and _is_shifted(cells, classes, unknown_labels):
        return "encoding"
    if not len(unused):
        return None
    if len(unknown_labels) <= len(unused) and size <= 20:  # as many new labels as missing ones
        enough = max(2, 0.1 * support[unused].sum()) if numeric else max(3, 0.2 * members.sum())
        if unknown_counts.sum() >= enough:
            return "encoding"
    beside = np.bincount(truth, members * (codes == size + 1 + unknown_counts.argmax()), size)[unused]
    stands_in = (beside >= 3) & (2 * beside > support[unused]) & (2 * beside > unknown_counts.max())
    return "encoding" if stands_in.any() else None


def _is_shifted(cells: Confusions, classes: Sequence[str], unknown_labels: Sequence[str]) -> bool:
    values = np.array([natural_order(label)[1] if label else np.nan for label in (*classes, "", *unknown_labels)])
    gap = values[cells.answer] - values[cells.truth]
    below, equal, above = (cells.members[gap == step].sum() for step in (-1, 0, 1))
    return bool(max(below, above) > 2 * equal + 10)
