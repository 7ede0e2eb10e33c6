"""A truth and a prediction that are numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.regression import MAE
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed, with_zeros
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.values import numbers_in


@dataclass(frozen=True)
class NumberTruth(TruthField[Array]):
    """A truth with one number for each sample."""

    name = "true_number"

    def parse(self, column: Stream[pl.Series], place: str) -> Truth[Array]:
        values = numbers_in(column, f"the truth in {place}")
        return Truth(values.map(lambda part: part + 0.0).kept())  # which makes -0.0 and 0.0 one test set

    def is_empty(self, values: Array, classes: Sequence[str]) -> Bools:
        empty: Bools = np.isnan(values)
        return empty

    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[Array]:
        return self.parse(column, place).values

    def differs(self, theirs: Array, values: Array) -> Bools:
        return ~np.isclose(theirs, values, rtol=1e-6, atol=0)  # one may be of 32 bits

    def restore(self, values: Array, classes: Sequence[str]) -> pl.Series:
        return pl.Series(values)


@dataclass(frozen=True)
class NumberField(Field):
    """A predicted number."""

    name = "number"
    kind = Kind.NUMBER
    truth = NumberTruth()
    sample_metric = MAE

    def parse(self, rows: ModelRows) -> Parsed:
        return Parsed(*with_zeros(rows.numbers_of(PREDICTION, "prediction").kept()))

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return pl.Series(run.array(self.name, rows)).cast(pl.String)

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {PREDICTION: pl.Series(run.array(self.name, rows))}

    def is_among(self, roles: Collection[str]) -> bool:
        return PREDICTION in roles
