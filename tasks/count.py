"""The count step: a shard of samples becomes models × models tables, which merge by addition."""

from collections.abc import Sequence

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, floats
from discordant.stats.pair_counts import count_both, count_unequal, pack, pack_codes, squared_distances
from discordant.stats.sums import MeanMetric
from discordant.tasks.study import Study, is_binary
from discordant.tasks.work import Contents, Entry, Workspace

NUMERIC_SHARD = 32_768
SHARD_CELLS = 8_000_000  # models × samples that one task holds
NEARLY_ALL = 0.85  # of the models, whose common wrong answer makes a label suspect
FEWEST_WITNESSES = 3


class PairCounts(dict[str, Array]):
    """The tables of all shards, added up, and the suspect labels as rows of sample, answer and witnesses."""

    @classmethod
    def merge(cls, shards: Sequence[Entry]) -> "PairCounts":
        counts = cls({name: sum(shard.array(name) for shard in shards) for name in shards[0].facts["tables"]})
        counts["suspects"] = np.concatenate([shard.array("suspects") for shard in shards])
        return counts


def plan_shards(study: Study) -> list[range]:
    # A float sum depends on how it is split, so numeric scores get shards of a fixed size.
    numeric = any(isinstance(metric, MeanMetric) and not metric.binary for metric in study.measures)
    size = min(study.settings.shard_size, SHARD_CELLS // len(study.lineup.models))
    size, samples = NUMERIC_SHARD if numeric else size, study.lineup.index.size
    return [range(start, min(start + size, samples)) for start in range(0, samples, size)]


def count_shard(work: Workspace, study: Study, means: Floats, shard: range) -> Entry:
    """`means` (models × scopes × measures) centre numeric scores, which keeps their Gram matrix accurate."""
    models = [series.entry.key for series in study.lineup.first_runs]
    inputs = [models, study.scopes.entry.key, study.metrics_key, shard.start, shard.stop]
    return work.get("counts", inputs, lambda: _count(study, means, shard))


def _count(study: Study, means: Floats, shard: range) -> Contents:
    lineup, rows = study.lineup, slice(shard.start, shard.stop)
    truth = lineup.index.truth(rows) if lineup.has_predictions else None
    tables: dict[str, Array] = {}
    for number, metric in enumerate(study.measures):
        if not isinstance(metric, MeanMetric):
            continue
        values = np.stack([metric.per_sample(study.load(series, rows, truth)) for series in lineup.first_runs])
        for scope in study.scopes:
            own, name = values[:, scope.rows_within(shard.start, shard.stop)], f"{scope.number}/{number}"
            if is_binary(metric):
                tables[f"{name}/both_one"] = count_both(np.stack([pack(flags) for flags in own]))
            else:
                centred = floats(own - means[:, scope.number, number, None])
                tables[f"{name}/distances"] = squared_distances(centred)
                tables[f"{name}/spreads"] = np.einsum("mn,mn->m", centred, centred)
    suspects: Ints = np.zeros((0, 3), np.int64)
    if truth is not None:
        answers = np.stack([lineup.answers(model, rows) for model in range(len(lineup.models))])
        bits = max(1, int(answers.max()).bit_length())
        tables["unequal"] = count_unequal(np.stack([pack_codes(codes, bits) for codes in answers]))
        if len(answers) >= FEWEST_WITNESSES:
            suspects = _suspects(answers, truth, len(lineup.index.classes)) + np.array([shard.start, 0, 0])
    return Contents({"tables": list(tables)}, tables | {"suspects": suspects})


def _suspects(answers: Ints, truth: Ints, classes: int) -> Ints:
    needed = int(np.ceil(NEARLY_ALL * len(answers)))
    wrong = np.zeros(len(truth), np.int16)
    for codes in answers:
        wrong += codes != truth
    rows = np.flatnonzero(wrong >= needed)
    given = np.ascontiguousarray(answers[:, rows].T)
    common = np.sort(given, axis=1, kind="stable")[:, len(answers) // 2]  # an answer that most give is the median
    witnesses = np.count_nonzero(given == common[:, None], axis=1)
    found: Ints = np.column_stack([rows, common, witnesses])[(witnesses >= needed) & (common < classes)]
    return found
