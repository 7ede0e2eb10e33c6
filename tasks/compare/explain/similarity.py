"""How alike the models are: agreement, what an ensemble could gain, and models that look misaligned or copied."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import listed
from discordant.stats.agreement.kappa import kappa_of_counts
from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.mcnemar import cochran_q
from discordant.tasks.compare.count import PairCounts
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import CacheEntry
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table, named

UNRELATED_Z, RELATED_Z = 3.0, 6.0  # kappa in its standard errors under independence


class Similarity:
    """Models × models tables, of first runs on the whole test set. Those that the data can't give are all NaN."""

    def __init__(self, plan: ComparisonPlan, counts: PairCounts) -> None:
        self.plan, self.counts, self.n = plan, counts, plan.aligned.index.size
        models, n = len(plan.aligned.models), self.n
        self.agreement = self.kappa = self.error_kappa = np.full((models, models), np.nan)
        self.both_correct: Ints | None = counts.get(f"0/{plan.sample_measure}/both_one")
        if self.both_correct is not None:
            if not plan.judges_samples.higher_is_better:
                ones = np.diag(self.both_correct)
                self.both_correct = n - ones[:, None] - ones + self.both_correct
            right = floats(np.diag(self.both_correct))
            agreed = n - right[:, None] - right + 2 * self.both_correct
            self.error_kappa = kappa_of_counts(agreed, np.outer(right, right) + np.outer(n - right, n - right), n)
        if plan.aligned.has_predictions:
            self.margins = floats([plan.aligned.answer_counts(model) for model in range(models)])
            self.agreement = floats(1 - counts["unequal"] / n)
            self.kappa = kappa_of_counts(n - counts["unequal"], self.margins @ self.margins.T, n)

    def tables(self, pairing: Pairing, contrasts: Sequence[CacheEntry]) -> dict[str, pl.DataFrame]:
        a, b, models = pairing.tested.a, pairing.tested.b, self.plan.aligned.models
        names = {"model_a": named(models, a), "model_b": named(models, b)}
        limits = np.full((2, *self.kappa.shape), np.nan)
        for first, second, entry in zip(pairing.focus.a, pairing.focus.b, contrasts, strict=False):
            if kappa := entry.facts.get("kappa"):
                limits[:, first, second] = np.clip(floats([kappa["ci_low"], kappa["ci_high"]]), -1, 1)
        squares = {"agreement": self.agreement, "kappa": self.kappa, "error_kappa": self.error_kappa}
        squares |= {"kappa_low": limits[0], "kappa_high": limits[1]}
        tables = {
            "agreement": build_table(schemas.AGREEMENT, names | {name: table[a, b] for name, table in squares.items()})
        }
        if self.both_correct is not None:
            both, right = self.both_correct[a, b], np.diag(self.both_correct)
            either, best = right[a] + right[b] - both, np.maximum(right[a], right[b])
            values = {
                "both_correct": both,
                "only_a_correct": right[a] - both,
                "only_b_correct": right[b] - both,
                "both_wrong": self.n - either,
                "best_accuracy": best / self.n,
                "oracle_accuracy": either / self.n,
                "gain": (either - best) / self.n,
            }
            tables["ensembles"] = build_table(schemas.ENSEMBLES, names | values)
        return tables

    def overall(self) -> dict[str, Any]:
        aligned, facts = self.plan.aligned, dict.fromkeys(["cochran_q", "fleiss_kappa"])
        if len(aligned.models) < 2:
            return facts
        # Q counts every sample as independent, and knows nothing of tasks or runs.
        plain = not (aligned.repeated or self.plan.subsets.clusters or self.plan.settings.average_over)
        if self.both_correct is not None and plain:
            facts["cochran_q"] = asdict(cochran_q(self.both_correct))
        if aligned.has_predictions:
            chance = np.sum((self.margins.sum(axis=0) / self.margins.sum()) ** 2)
            observed = self.agreement[np.triu_indices(len(aligned.models), 1)].mean()
            facts["fleiss_kappa"] = float((observed - chance) / (1 - chance)) if chance < 1 else None
        return facts

    def warnings(self) -> list[str]:
        models, warnings = self.plan.aligned.models, []
        copies = [f"{models[a]} and {models[b]}" for a, b in np.argwhere(np.triu(self._identical(), 1))[:5]]
        if copies:
            warnings.append(
                f"These give exactly the same result on every sample: {listed(copies, most=4)}. "
                "Check that one is not a copy of the other's file."
            )
        strangers = [models[model] for model in np.flatnonzero(self._unrelated())]
        if strangers:
            sign = "near chance, and" if self.plan.aligned.has_predictions else "which samples are right is"
            warnings.append(
                f"{listed(strangers)} may be misaligned: {sign} unrelated to all other models. "
                "Check that the ids were saved with the rows that they belong to."
            )
        return warnings

    def _identical(self) -> Any:
        if self.plan.aligned.has_predictions:
            return self.counts["unequal"] == 0
        if self.both_correct is not None:
            right = np.diag(self.both_correct)
            return (self.both_correct == right) & (self.both_correct == right[:, None])
        return self.counts[f"0/{self.plan.sample_measure}/distances"] == 0

    def _unrelated(self) -> Any:
        """Models whose answers go with nobody else's, where the others do go with the truth or with each other."""
        aligned, n = self.plan.aligned, self.n
        if len(aligned.models) < 2 or self.both_correct is None:
            return False
        others = ~np.eye(len(aligned.models), dtype=bool)
        right = np.diag(self.both_correct) / n
        if not aligned.has_predictions:
            margins = np.column_stack([right, 1 - right])
            with_others = np.where(others, _z(self.error_kappa, margins @ margins.T, n), 0).max(axis=1)
            varied = np.minimum(right, 1 - right) > 0.1
            return varied & (with_others < UNRELATED_Z) & (np.median(with_others) > 2 * RELATED_Z)
        shares = self.margins / n
        truth = np.bincount(aligned.index.truth(), minlength=shares.shape[1]) / n
        chance = shares @ truth
        with_truth = _z(ratio(right - chance, 1 - chance), chance, n)
        with_others = np.where(others, _z(self.kappa, shares @ shares.T, n), 0).max(axis=1)
        varied = shares.max(axis=1) < 0.99  # always answering one class is a baseline, and no accident
        return varied & (with_truth < UNRELATED_Z) & (with_others < UNRELATED_Z + 1) & (with_truth.max() > RELATED_Z)


def _z(kappa: Floats, chance: Floats, n: int) -> Floats:
    return floats(np.nan_to_num(kappa * np.sqrt(ratio(n * np.maximum(1 - chance, 0), chance, otherwise=0))))
