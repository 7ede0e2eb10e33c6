"""How alike the models' mistakes are: what an ensemble could gain, and models that look misaligned or copied."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np

from discordant.configs.words import listed
from discordant.stats.agreement.kappa import kappa_of_counts
from discordant.stats.arrays import Bools, Floats, floats, ratio
from discordant.stats.mcnemar import cochran_q
from discordant.stats.paired.inputs import RightWrongCounts
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.results import schemas
from discordant.tasks.results.record import CochranQ
from discordant.tasks.results.schemas import build_table, named

UNRELATED_Z, RELATED_Z = 3.0, 6.0  # kappa in its standard errors under independence


def kappa_z(kappa: Floats, chance: Floats, n: int) -> Floats:
    """Return kappa over its standard error between independent raters, whose agreement is `chance`."""
    return floats(np.nan_to_num(kappa * np.sqrt(ratio(n * np.maximum(1 - chance, 0), chance, otherwise=0))))


def closest_z(kappa: Floats, shares: Floats, n: int) -> Floats:
    """Return how far each model's answers go with those of the one that is most like it."""
    others = ~np.eye(len(kappa), dtype=bool)
    return floats(np.where(others, kappa_z(kappa, shares @ shares.T, n), 0).max(axis=1))


def misaligned_warning(models: Sequence[str], flags: Bools, sign: str) -> str | None:
    """Return a warning that the flagged models may be misaligned, or None if none is flagged."""
    if not flags.any():
        return None
    return (
        f"{listed(compress(models, flags))} may be misaligned: {sign} unrelated to all other "
        "models. Check that the ids were saved with the rows that they belong to."
    )


class Similarity(Explainer):
    """Of first runs on the whole test set, with each sample counted once."""

    optional = False

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        plan, a, b = self.plan, self.pairing.tested.a, self.pairing.tested.b
        names = {"model_a": named(self.models, a), "model_b": named(self.models, b)}
        findings.tables["agreement"] = build_table(schemas.AGREEMENT, names)
        if copies := list(self._copies()):
            findings.warnings.append(
                f"These give exactly the same result on every sample: {listed(copies, most=4)}. "
                "Check that one is not a copy of the other's file."
            )
        if plan.right_or_wrong is None:
            return
        counts, n = self.aggregates.of(plan.right_or_wrong, plan.subsets[0]).right_answers, self.index.size
        right = floats(counts.ones)
        agreed = n - right[:, None] - right + 2 * counts.both_one
        kappa = kappa_of_counts(agreed, np.outer(right, right) + np.outer(n - right, n - right), n)
        findings.tables["agreement"] = build_table(schemas.AGREEMENT, names | {"error_kappa": kappa[a, b]})
        findings.tables["ensembles"] = build_table(schemas.ENSEMBLES, names | self._ensembles(counts))
        if len(self.models) < 2:
            return
        # Q counts every sample as independent and equal, and knows nothing of tasks or runs.
        if not (plan.aligned.repeated or plan.subsets.clusters or plan.subsets.tasks or plan.reader.weighted):
            findings.cochran_q = CochranQ(**asdict(cochran_q(counts.both_one)))
        shares = np.column_stack([right / n, 1 - right / n])
        closest = closest_z(kappa, shares, n)
        unrelated = (shares.min(axis=1) > 0.1) & (closest < UNRELATED_Z) & (np.median(closest) > 2 * RELATED_Z)
        findings.misaligned = misaligned_warning(self.models, unrelated, "which samples are right is")

    def _ensembles(self, counts: RightWrongCounts) -> dict[str, Any]:
        both, only_a, only_b, neither = counts.table(self.pairing.tested.a, self.pairing.tested.b)
        either, best = both + only_a + only_b, both + np.maximum(only_a, only_b)
        return {
            "both_correct": both,
            "only_a_correct": only_a,
            "only_b_correct": only_b,
            "both_wrong": neither,
            "best_accuracy": best / counts.samples,
            "oracle_accuracy": either / counts.samples,
            "gain": (either - best) / counts.samples,
        }

    def _copies(self) -> Iterator[str]:
        """Yield a warning of identical models. Only those with equal estimates are worth a pass over their samples."""
        alike: dict[bytes, list[int]] = defaultdict(list)
        for model, places in enumerate(self.plan.aligned.runs.values()):
            alike[self.aggregates.summaries[places[0]].array("estimates").tobytes()].append(model)
        for models in (same for same in alike.values() if len(same) > 1):
            first: dict[str, int] = {}
            for model in models:
                content = digest([field.digest(self.runs[model].entry) for field in self.plan.reader.fields])
                if first.setdefault(content, model) != model:
                    yield f"{self.models[first[content]]} and {self.models[model]}"
