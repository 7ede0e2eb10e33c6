"""The count step: a shard of samples becomes models × models tables, which merge by addition."""

from collections.abc import Sequence

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, floats
from discordant.stats.pair_counts import count_both, count_unequal, pack, pack_codes, squared_distances
from discordant.stats.sums import MeanMetric
from discordant.tasks.compare.plan import ComparisonPlan, is_binary
from discordant.tasks.io.cache import Cache, CacheEntry, Payload

NUMERIC_SHARD = 32_768
SHARD_CELLS = 8_000_000  # models × samples that one task holds
NEARLY_ALL = 0.85  # of the models, whose common wrong answer makes a label suspect
FEWEST_MODELS = 3


class PairCounts(dict[str, Array]):
    """The tables of all shards, added up, and the suspect labels as rows of sample, answer and witnesses."""

    @classmethod
    def merge(cls, shards: Sequence[CacheEntry]) -> "PairCounts":
        counts = cls({name: sum(shard.array(name) for shard in shards) for name in shards[0].facts["tables"]})
        counts["suspects"] = np.concatenate([shard.array("suspects") for shard in shards])
        return counts


def plan_shards(plan: ComparisonPlan) -> list[range]:
    # A float sum depends on how it is split, so numeric scores get shards of a fixed size.
    numeric = any(isinstance(metric, MeanMetric) and not metric.binary for metric in plan.measures)
    size = min(plan.settings.shard_size, SHARD_CELLS // len(plan.aligned.models))
    size, samples = NUMERIC_SHARD if numeric else size, plan.aligned.index.size
    return [range(start, min(start + size, samples)) for start in range(0, samples, size)]


def count_shard(cache: Cache, plan: ComparisonPlan, means: Floats, shard: range) -> CacheEntry:
    """`means` (models × subsets × measures) centre numeric scores, which keeps their Gram matrix accurate."""
    models = [series.entry.key for series in plan.aligned.first_runs]
    inputs = [models, plan.subsets.entry.key, plan.metrics_key, shard.start, shard.stop]
    return cache.get("counts", inputs, lambda: _count(plan, means, shard))


def _count(plan: ComparisonPlan, means: Floats, shard: range) -> Payload:
    aligned, rows = plan.aligned, slice(shard.start, shard.stop)
    truth = aligned.index.truth(rows) if aligned.has_predictions else None
    tables: dict[str, Array] = {}
    for number, metric in enumerate(plan.measures):
        if not isinstance(metric, MeanMetric):
            continue
        values = np.stack([metric.per_sample(plan.load(series, rows, truth)) for series in aligned.first_runs])
        for subset in plan.subsets:
            own, name = values[:, subset.rows_within(shard.start, shard.stop)], f"{subset.number}/{number}"
            if is_binary(metric):
                tables[f"{name}/both_one"] = count_both(np.stack([pack(flags) for flags in own]))
            else:
                centred = floats(own - means[:, subset.number, number, None])
                tables[f"{name}/distances"] = squared_distances(centred)
                tables[f"{name}/spreads"] = np.einsum("mn,mn->m", centred, centred)
    suspects: Ints = np.zeros((0, 3), np.int64)
    if truth is not None:
        answers = np.stack([aligned.answers(model, rows) for model in range(len(aligned.models))])
        bits = max(1, int(answers.max()).bit_length())
        tables["unequal"] = count_unequal(np.stack([pack_codes(codes, bits) for codes in answers]))
        if len(answers) >= FEWEST_MODELS:
            suspects = _suspects(answers, truth, len(aligned.index.classes)) + np.array([shard.start, 0, 0])
    return Payload({"tables": list(tables)}, tables | {"suspects": suspects})


def _suspects(answers: Ints, truth: Ints, classes: int) -> Ints:
    needed = int(np.ceil(NEARLY_ALL * len(answers)))
    wrong = np.zeros(len(truth), np.int16)
    for codes in answers:
        wrong += codes != truth
    rows = np.flatnonzero(wrong >= needed)
    given = np.ascontiguousarray(answers[:, rows].T)
    common = np.sort(given, axis=1, kind="stable")[:, len(answers) // 2]  # an answer that most give is the median
    n_agreeing = np.count_nonzero(given == common[:, None], axis=1)
    found: Ints = np.column_stack([rows, common, n_agreeing])[(n_agreeing >= needed) & (common < classes)]
    return found
