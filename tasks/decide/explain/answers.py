"""How alike the models' predicted labels are, and the labels on which nearly all of them contradict the truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.agreement.kappa import kappa_of_counts
from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.metrics.base import Kind
from discordant.stats.pair_counts import count_unequal, pack_codes
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import code_type
from discordant.tasks.align.relabelling import find_permutation
from discordant.tasks.align.runs import LABEL, AlignedRun, RunEntry
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.decide.explain.samples import with_ids
from discordant.tasks.decide.explain.similarity import RELATED_Z, UNRELATED_Z, closest_z, kappa_z, misaligned_warning
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import named

NEARLY_ALL = 0.85  # of the models, whose common wrong answer makes a label suspect
FEWEST_MODELS = 3


@dataclass(frozen=True)
class SharedCodes:
    """A run's answers, in codes that two models share just when their answers are equal."""

    run: RunEntry
    lookup: Ints
    width: int  # of all models' codes

    def answers(self, rows: slice) -> Ints:
        """Return the codes of the model's answers on some samples."""
        codes = self.run.array(LABEL, rows)
        return self.lookup[codes] if self.run.facts.fields[LABEL].unknown_labels else codes

    def counts(self) -> Floats:
        """Return how often the model gives each answer."""
        return floats(np.bincount(self.lookup, self.run.array(f"{LABEL}/counts"), self.width))


def share_codes(runs: Sequence[AlignedRun], classes: int) -> list[SharedCodes]:
    """Return codes under which the runs' answers can be compared, even answers that are no class."""
    unknown = [[label.casefold() for label in run.labels.unknown_labels] for run in runs]
    users = Counter(label for labels in unknown for label in set(labels))
    common = {label: classes + 1 + code for code, label in enumerate(sorted(s for s in users if users[s] > 1))}
    private = classes + 1 + len(common)  # answers that only one model gives need not be told apart
    dtype = code_type(private + len(runs))
    lookups = [
        np.array([*range(classes + 1), *(common.get(label, private + model) for label in labels)], dtype)
        for model, labels in enumerate(unknown)
    ]
    width = 1 + max(int(lookup.max()) for lookup in lookups)
    return [SharedCodes(run.entry, lookup, width) for run, lookup in zip(runs, lookups, strict=True)]


class AnswerExplainer(Explainer):
    reads = (Kind.LABEL,)
    optional = False

    def steps(self) -> Sequence[Step[int]]:
        codes = share_codes(self.runs, len(self.index.classes))
        most = self.plan.explaining.max_examples
        return [Step(_answers, self.index, codes, shard, most) for shard in self.plan.pair_spans()]

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        n, a, b = self.index.size, self.pairing.tested.a, self.pairing.tested.b
        unequal = np.sum([shard.array("unequal") for shard in results], axis=0)
        margins = floats([model.counts() for model in share_codes(self.runs, len(self.index.classes))])
        agreement, kappa = 1 - unequal / n, kappa_of_counts(n - unequal, margins @ margins.T, n)
        findings.tables["agreement"] = findings.tables["agreement"].with_columns(
            agreement=pl.Series(agreement[a, b]), kappa=pl.Series(kappa[a, b], nan_to_null=True)
        )
        findings.label_errors = sum(shard.facts for shard in results)
        if self.plan.explaining.explain:
            suspects = np.concatenate([shard.array("suspects") for shard in results])
            findings.tables["label_errors"] = self._label_errors(suspects)
        if len(self.models) > 1:
            chance = np.sum((margins.sum(axis=0) / margins.sum()) ** 2)
            observed = agreement[np.triu_indices(len(self.models), 1)].mean()
            findings.fleiss_kappa = float((observed - chance) / (1 - chance)) if chance < 1 else None
            findings.misaligned = self._misaligned(kappa, margins / n)

    def _label_errors(self, suspects: Ints) -> pl.DataFrame:
        settings, classes = self.plan.explaining, self.index.classes
        rows, answer, n_agreeing = _likeliest(suspects, settings.max_examples).T
        columns = {
            "label": named(classes, self.index.truth(rows)),
            "prediction": named(classes, answer),
            "models_agreeing": n_agreeing,
            "models": len(self.models),
        }
        return with_ids(self.index, self.shared_carry, schemas.LABEL_ERRORS, columns, rows)

    def _misaligned(self, kappa: Floats, shares: Floats) -> str | None:
        """Return a warning of models whose answers go with nobody else's, where others do go with the truth."""
        n, classes = self.index.size, self.index.classes
        right = floats([run.hits().sum() for run in self.runs]) / n
        chance = shares @ (np.pad(self.index.support(), (0, shares.shape[1] - len(classes))) / n)
        with_truth = kappa_z(ratio(right - chance, 1 - chance), chance, n)
        varied = shares.max(axis=1) < 0.99  # always answering one class is a baseline, and no accident
        unrelated = varied & (with_truth < UNRELATED_Z) & (closest_z(kappa, shares, n) < UNRELATED_Z + 1)
        for model in np.flatnonzero(unrelated):  # mixed-up classes have a warning of their own
            unrelated[model] = find_permutation(self.runs[model], classes) is None
        return misaligned_warning(self.models, unrelated & (with_truth.max() > RELATED_Z), "near chance, and")


def _answers(index: Index, models: Sequence[SharedCodes], rows: slice, most: int) -> Payload[int]:
    """Count the pairs' unequal answers, and keep the likeliest label errors. The fact is the number of suspects."""
    answers = np.stack([model.answers(rows) for model in models])
    bits = max(1, int(answers.max()).bit_length())
    unequal = count_unequal(np.stack([pack_codes(codes, bits) for codes in answers]))
    suspects: Ints = np.zeros((0, 3), np.int64)
    if len(answers) >= FEWEST_MODELS:
        suspects = _suspects(answers, index.truth(rows), len(index.classes)) + np.array([rows.start, 0, 0])
    return Payload(len(suspects), {"unequal": unequal, "suspects": _likeliest(suspects, most)})


def _likeliest(suspects: Ints, most: int) -> Ints:
    return suspects[np.argsort(-suspects[:, 2], kind="stable")[:most]]


def _suspects(answers: Ints, truth: Ints, classes: int) -> Ints:
    """Return rows of a sample, the wrong answer that nearly all models give, and how many do."""
    needed = int(np.ceil(NEARLY_ALL * len(answers)))
    wrong = np.zeros(len(truth), code_type(len(answers)))
    for codes in answers:
        wrong += codes != truth
    rows = np.flatnonzero(wrong >= needed)
    given = np.ascontiguousarray(answers[:, rows].T)
    common = np.sort(given, axis=1, kind="stable")[:, len(answers) // 2]  # an answer that most give is the median
    n_agreeing = np.count_nonzero(given == common[:, None], axis=1)
    found: Ints = np.column_stack([rows, common, n_agreeing])[(n_agreeing >= needed) & (common < classes)]
    return found
