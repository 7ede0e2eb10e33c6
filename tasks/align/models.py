"""The aligned models: every run of every model, aligned with one test set."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from discordant.configs.errors import counted, listed
from discordant.configs.reading import Reading
from discordant.stats.arrays import Ints
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import code_type
from discordant.tasks.align.match import AlignedRun
from discordant.tasks.align.relabelling import Relabelling, find_permutation
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import NUMBER, may_be_missing

_SPREADSHEET_ERROR = re.compile(r"#NAME\?|#[A-Z/0]+!")
_NO_LABEL = re.compile(
    r"-1|-100|-?9{2,}|255|[-?._]+|un(labell?ed|known|k|annotated|assigned|defined)|no[ _-]?label|none|missing|"
    r"ignore|skip(ped)?|tbd|todo",
    re.IGNORECASE,
)
_THRESHOLD_NOTES = {
    "beyond_probability": "The threshold was applied to values outside 0 to 1 in {}. If they are percentages or "
    "logits, give the threshold in those units.",
    "already_labels": "The threshold was applied to what look like labels already, not probabilities, in {}. "
    "Name another column with --probability-column.",
}


@dataclass(frozen=True)
class AlignedModels:
    index: Index
    series: Sequence[AlignedRun]  # in order of model, then of run
    reference: ModelTable  # where the truth and the attributes came from
    inputs: Mapping[str, str]  # the digest of each source
    test_set: str  # the digest of the ids and the truth, before any sample was dropped
    warnings: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()  # scores that their format marks so
    ignored: Mapping[str, int] = field(default_factory=dict)  # each model's rows outside the labels file
    lacking: Mapping[str, int] = field(default_factory=dict)  # each model's gaps, before any were dropped
    dropped: int = 0

    @cached_property
    def runs(self) -> dict[str, list[int]]:
        """Each model's places in `series`."""
        places: dict[str, list[int]] = {}
        for place, series in enumerate(self.series):
            places.setdefault(series.model_table.model, []).append(place)
        return places

    @property
    def models(self) -> list[str]:
        return list(self.runs)

    @property
    def repeated(self) -> bool:
        return len(self.series) > len(self.runs)

    @property
    def first_runs(self) -> list[AlignedRun]:
        """What stands for each model wherever single samples are looked at."""
        return [self.series[places[0]] for places in self.runs.values()]

    @property
    def has_predictions(self) -> bool:
        return self.series[0].model_table.has_predictions

    @cached_property
    def shared_codes(self) -> list[Ints]:
        """A table per model, from its own codes to ones that two models share just when their answers are equal."""
        unknown_labels = [[label.casefold() for label in series.facts["strays"]] for series in self.first_runs]
        users = Counter(label for own in unknown_labels for label in set(own))
        first = len(self.index.classes) + 1
        common = {label: first + code for code, label in enumerate(sorted(s for s in users if users[s] > 1))}
        private = first + len(common)  # answers that only one model gives need not be told apart
        dtype = code_type(private + len(unknown_labels))
        return [
            np.array([*range(first), *(common.get(label, private + model) for label in own)], dtype)
            for model, own in enumerate(unknown_labels)
        ]

    def answers(self, model: int, rows: slice = slice(None)) -> Ints:
        """A model's first run in the shared codes."""
        series = self.series[self.runs[self.models[model]][0]]
        codes = series.codes(rows)
        return self.shared_codes[model][codes] if series.facts["strays"] else codes

    def answer_counts(self, model: int) -> Ints:
        """How often a model gives each of the shared codes."""
        counts = self.series[self.runs[self.models[model]][0]].entry.array("counts")
        return np.bincount(self.shared_codes[model], counts, minlength=self.answer_codes).astype(np.int64)

    @cached_property
    def answer_codes(self) -> int:
        return 1 + max(int(table.max()) for table in self.shared_codes)

    @cached_property
    def permuted(self) -> dict[str, Relabelling]:
        """The models that would be far better if some of their answers meant other classes."""
        if not self.has_predictions:
            return {}
        found = {run.model_table.model: find_permutation(run, self.index.classes) for run in self.first_runs}
        return {model: relabelling for model, relabelling in found.items() if relabelling}

    def describe(self, reading: Reading) -> dict[str, Any]:
        """What was aligned, dropped and ignored, for `run.json`."""

        def total(model: str, fact: str) -> int:
            return sum(self.series[place].facts.get(fact, 0) for place in self.runs[model])

        return {
            "samples": self.index.size,
            "classes": len(self.index.classes) if self.has_predictions else None,
            "aligned_by": reading.align,
            "dropped": self.dropped,
            "models": {
                model: {
                    "runs": len(places),
                    "missing": self.lacking.get(model, 0),
                    "ignored": self.ignored.get(model, 0),
                    "no_answer": total(model, "no_answer"),
                    "invalid": total(model, "invalid"),
                }
                for model, places in self.runs.items()
            },
        }

    def notes(self) -> list[str]:
        """Everything that was done to the user's rows, as warnings."""
        notes = list(self.warnings)
        lacking = _by_size(self.lacking)
        if self.dropped:
            notes.append(
                f"Dropped for all models: {counted(self.dropped, 'sample')}, which some lack: {lacking}. "
                "If a model lacks the samples that it finds hard, this flatters it."
            )
        elif lacking:
            notes.append(f"Missing samples were counted as wrong: {lacking}.")
        if self.ignored:
            notes.append(f"Rows that are not in the labels file were ignored: {_by_size(self.ignored)}.")
        recased = {
            series.model_table.model: series.facts["recased"] for series in self.series if series.facts.get("recased")
        }
        if recased:
            example = next(iter(recased.values()))[0]
            notes.append(f'Letter case was ignored in the labels of {listed(recased, most=4)}, as in "{example}".')
        for fact, note in _THRESHOLD_NOTES.items():
            if models := dict.fromkeys(series.model_table.model for series in self.series if series.facts.get(fact)):
                notes.append(note.format(listed(models, most=4)))
        notes += [relabelling.warning() for relabelling in list(self.permuted.values())[:4]]
        if spellings := self.index.merged_spellings:
            notes.append(
                f"The truth spells one number in {len(spellings)} ways ({listed(spellings)}), which were taken for one "
                "class. If they are different codes, use --exact-labels."
            )
        return notes + self._odd_classes()

    def _odd_classes(self) -> list[str]:
        """Warnings of classes that may only mark samples without a truth."""
        classes = self.index.classes
        words = [name for name in classes if not NUMBER.fullmatch(name)]
        if len(words) <= 2 <= len(classes) - len(words):
            odd = words
        else:
            odd = [word for word in words if may_be_missing(word) or _SPREADSHEET_ERROR.fullmatch(word)]
        notes = []
        if odd:
            notes.append(
                f"The truth holds {listed(odd)}, which was taken for a class like the others. If it marks a missing or "
                "mistyped truth, mend or remove those samples."
            )
        for code, name in enumerate(classes):
            if (
                name in odd
                or not _NO_LABEL.fullmatch(name)
                or (name in ("99", "255", "999") and str(int(name) - 1) in classes)
            ):
                continue
            if not any(run.entry.array("counts")[code] for run in self.series):
                samples = counted(int(np.count_nonzero(self.index.truth() == code)), "sample")
                notes.append(
                    f'No model ever predicts "{name}", the truth of {samples}. It was taken for a class, but looks '
                    'like "no label". If so, give --labels a file of only the labelled samples.'
                )
        return notes


def _by_size(counts: Mapping[str, int]) -> str:
    return listed([f"{model} ({count:,})" for model, count in Counter(counts).most_common()], most=4)
