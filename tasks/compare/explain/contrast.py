"""The explain step: where one focus pair's answers part, from a single pass over its samples."""

from dataclasses import asdict
from typing import Any

import numpy as np

from discordant.stats.agreement.kappa import kappa_of_cells
from discordant.stats.agreement.marginal import clustered_marginal_shift, marginal_shift
from discordant.stats.arrays import Array, Floats, Ints, floats, sum_by_key
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import Cache, CacheEntry, Payload

CLUSTERED_SHIFT_CLASSES = 2_000  # the clustered test needs a dense classes × classes matrix


def contrast_pair(cache: Cache, plan: ComparisonPlan, pair: tuple[int, int]) -> CacheEntry:
    """`pair` is a candidate and its reference."""
    settings, runs = plan.settings, plan.aligned.first_runs
    clusters = plan.subsets.entry.key if plan.subsets.clusters else None
    metric = plan.judges_samples
    inputs = [
        [runs[model].entry.key for model in pair],
        clusters,
        metric.name,
        metric.sign,
        metric.binary,
        settings.max_examples,
        settings.alpha,
    ]
    return cache.get("contrast", inputs, lambda: _contrast(plan, pair))


def _contrast(plan: ComparisonPlan, pair: tuple[int, int]) -> Payload:
    aligned, metric = plan.aligned, plan.judges_samples
    truth = aligned.index.truth() if aligned.has_predictions else None
    runs = [aligned.first_runs[model] for model in pair]
    own, other = (metric.per_sample(plan.load(series, truth=truth)) for series in runs)
    gained, lost = (own > other, own < other)[:: metric.sign]
    examples = []
    for changed in (gained, lost):
        rows = np.flatnonzero(changed)
        if not metric.binary:
            rows = rows[np.argsort(-np.abs(own[rows] - other[rows]), kind="stable")]
        examples.append(rows[: plan.settings.max_examples])
    rows = np.concatenate(examples)
    facts: dict[str, Any] = {"fixed": len(examples[0])}
    arrays: dict[str, Array] = {"rows": rows}
    if truth is None:
        return Payload(facts, arrays | {"scores": floats([own[rows], other[rows]])})

    arrays |= {"answers": np.stack([series.codes()[rows] for series in runs]), "truth": truth[rows]}
    label_facts, label_arrays = _contrast_labels(plan, pair, truth)
    return Payload(facts | label_facts, arrays | label_arrays)


def _contrast_labels(
    plan: ComparisonPlan, pair: tuple[int, int], truth: Ints
) -> tuple[dict[str, Any], dict[str, Array]]:
    aligned, level = plan.aligned, 1 - plan.settings.alpha
    classes, width = len(aligned.index.classes), aligned.answer_codes
    own, other = (aligned.answers(model) for model in pair)
    apart = np.flatnonzero(own != other)
    a, b, true = own[apart], other[apart], truth[apart]
    keys, (count, a_right, b_right) = sum_by_key(a.astype(np.int64) * width + b, width**2, None, a == true, b == true)
    first, second = np.divmod(keys, width)

    # On "is it class k?", the two differ just where one of them says k, and that one is right if k is the truth.
    def per_class(says_a: Floats, says_b: Floats) -> Floats:
        return floats(np.bincount(first, says_a, width) + np.bincount(second, says_b, width))[:classes]

    arrays: dict[str, Array] = {
        "only_own": per_class(a_right, count - b_right),
        "only_other": per_class(count - a_right, b_right),
    }
    if plan.subsets.clusters is None:
        agreed, same = aligned.answer_counts(pair[0]) - np.bincount(first, count, width), np.arange(width)
        kappa = kappa_of_cells(np.append(first, same), np.append(second, same), np.append(count, agreed), level)
        shift = asdict(marginal_shift(np.minimum(first, classes), np.minimum(second, classes), count, classes + 1))
    else:
        group = plan.subsets.group()
        kappa = kappa_of_cells(own, other, np.ones(len(own)), level, cluster=group)
        a, b, group = np.minimum(a, classes), np.minimum(b, classes), group[apart]
        shift = asdict(clustered_marginal_shift(a, b, group, classes + 1)) if classes <= CLUSTERED_SHIFT_CLASSES else {}
        row, size = group.astype(np.int64) * (classes + 1), plan.subsets.groups * (classes + 1)
        lead = np.concatenate([np.where(a == true, 1.0, -1.0), np.where(b == true, -1.0, 1.0)])
        cells, (leads,) = sum_by_key(np.concatenate([row + a, row + b]), size, lead)
        arrays["squares"] = np.bincount(cells % (classes + 1), leads**2, classes + 1)[:classes]
    return {"kappa": asdict(kappa), "shift": shift}, arrays
