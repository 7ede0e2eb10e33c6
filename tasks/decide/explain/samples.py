"""The samples that a model fixed or broke, or on which its score moved most."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, floats
from discordant.stats.metrics.base import BaseMetric
from discordant.tasks.align.carried import own_values
from discordant.tasks.align.ids import readable
from discordant.tasks.align.index import Index
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import AlignedRun, RunEntry
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.read.values import FIRST_ROWS
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import Schema, build_table, named


class ChangedSamples(Explainer):
    is_quick = True

    def steps(self) -> Sequence[Step[Any]]:
        plan, most = self.plan, self.plan.explaining.max_examples
        pairs = [[self.runs[model].entry for model in pair] for pair in self.focus]
        return [Step(_changes, plan.reader, pair, self.metric, most) for pair in pairs]

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        if not results:
            return
        rows, broken, values = ([entry.array(name) for entry in results] for name in ("rows", "broken", "values"))
        findings.tables["samples"] = self.examples(self.focus, rows, np.concatenate(broken), np.concatenate(values))

    def examples(
        self, pairs: Sequence[tuple[int, int]], rows: Sequence[Ints], broken: Array, values: Array
    ) -> pl.DataFrame:
        """Return the `rows` of each of some `pairs`, with both models' answers and `values`, and the shown columns."""
        sizes, all_rows = [len(chosen) for chosen in rows], np.concatenate(rows)
        columns: dict[str, Any] = {
            "model": named(self.models, np.repeat([model for model, _ in pairs], sizes)),
            "baseline": named(self.models, np.repeat([reference for _, reference in pairs], sizes)),
            "change": named(["fixed", "broken"], broken),
        }
        if self.index.spec.truths:
            columns["label"] = self.index.show_truth(all_rows)
        field = next((field for field in self.plan.reader.fields if field.sample_metric), None)
        sides = {prefix: [self.runs[pair[side]] for pair in pairs] for side, prefix in enumerate(("", "baseline_"))}
        for side, (prefix, runs) in enumerate(sides.items()):
            if field is None or not self.metric.binary:
                columns[f"{prefix}score"] = values[:, side]
            if field is not None:
                # Most pairs have one baseline, which is then read once.
                by_run = groupby(zip(runs, rows, strict=True), key=lambda both: both[0].entry)
                shown = pl.concat(
                    field.show(entry, self.index, np.concatenate([own for _, own in same])) for entry, same in by_run
                )
                columns[prefix + ("score" if shown.dtype.is_float() else "prediction")] = shown
        table = with_ids(self.index, self.shared_carry, schemas.SAMPLES, columns, all_rows)
        for name in self.plan.explaining.shown_columns:
            if name not in self.shared_carry:
                table = self._with_own(table, name, sides, rows)
        return table

    @property
    def metric(self) -> BaseMetric:
        """The metric by which samples are called fixed or broken."""
        return self.plan.sample_metric

    def _with_own(
        self, table: pl.DataFrame, name: str, sides: Mapping[str, Sequence[AlignedRun]], rows: Sequence[Ints]
    ) -> pl.DataFrame:
        """Add a carried column that differs by model, as the model and as its baseline has it."""
        title = name
        while title in table.columns or f"baseline_{title}" in table.columns:
            title += "_carried"
        for prefix, runs in sides.items():
            texts = (own_values(run, self.index, ATTRIBUTE + name, own) for run, own in zip(runs, rows, strict=True))
            table = table.with_columns(pl.concat(texts).alias(prefix + title))
        return table


def _changes(reader: SampleReader, pair: Sequence[RunEntry], metric: BaseMetric, most: int) -> Payload[None]:
    fixed = broken = np.zeros((0, 3))  # each has a row's number, and the two models' values there
    head, *rest = reader.spans()
    if metric.binary and head.stop > FIRST_ROWS:  # the first few samples usually have enough
        head, rest = slice(0, FIRST_ROWS), [slice(FIRST_ROWS, head.stop), *rest]
    for span in (head, *rest):
        first, other = (metric.sample_values(samples) for samples in reader.load_each(pair, span))
        higher, lower = first > other, first < other
        found = []
        for changed in (higher, lower) if metric.higher_is_better else (lower, higher):
            rows = np.flatnonzero(changed)
            rows = rows[:most] if metric.binary else rows[largest(np.abs(first[rows] - other[rows]), most)]
            found.append(floats([rows + span.start, first[rows], other[rows]]).T)
        both = np.vstack([fixed, found[0]]), np.vstack([broken, found[1]])
        fixed, broken = (side[largest(np.abs(side[:, 1] - side[:, 2]), most)] for side in both)
        if metric.binary and len(fixed) == len(broken) == most:  # later samples differ no more than these
            break
    examples = np.vstack([fixed, broken])
    is_broken = np.arange(len(examples)) >= len(fixed)
    return Payload(None, {"rows": examples[:, 0].astype(np.int64), "broken": is_broken, "values": examples[:, 1:]})


def largest(sizes: Array, most: int) -> Ints:
    """Return the places of the `most` largest sizes, from the largest down. Of equal ones, the earlier come first."""
    places = np.arange(len(sizes))
    if len(sizes) > most > 0:
        places = np.flatnonzero(sizes >= np.partition(sizes, -most)[-most])
    return places[np.argsort(-sizes[places], kind="stable")[:most]]


def with_ids(index: Index, carry: Sequence[str], schema: Schema, values: dict[str, Any], rows: Ints) -> pl.DataFrame:
    """Add the ids of `rows`, and the columns that the user asked to carry along."""
    ids, *carried = index.pick(rows, ["id", *(ATTRIBUTE + name for name in carry)]).get_columns()
    table = build_table(schema, values | {"id": readable(ids)})
    return table.hstack(
        [
            column.alias(f"{name}_carried" if name in schema else name)
            for name, column in zip(carry, carried, strict=True)
        ]
    )
