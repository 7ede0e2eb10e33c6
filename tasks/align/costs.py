"""A table of the cost of each prediction given each truth."""

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Floats
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import Vocabulary
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.load import FrameSource, read_table
from discordant.tasks.read.table import FormatOptions, Source, Table
from discordant.tasks.read.values import factor, numbers


def read_costs(cache: Cache, source: Source | FrameSource, reading: ReadOptions, index: Index) -> tuple[Floats, str]:
    """Return the costs, and the digest of their source."""
    options = FormatOptions.from_decoding({"truth": USUAL_NAMES["label_column"]}, reading)
    with read_table(cache, source, options) as (table, content):
        return cost_matrix(table, source.shown, index.vocabulary), content


def cost_matrix(table: Table, shown: str, vocabulary: Vocabulary) -> Floats:
    """Return the costs as truth × prediction, with a last column for no valid answer.

    The table is long (label, prediction, cost), or a grid with a label column and a column per prediction.
    A right answer costs 0 unless it is listed, and no valid answer costs as much as its truth's worst mistake.
    """
    classes, header = vocabulary.classes, Header(table.columns, shown)
    limits.check("classes with costs", len(classes), limits.COST_CLASSES, "Save each sample's cost as a score instead.")
    columns = pl.concat(table.batches(range(len(table.columns)))).get_columns()
    truth_at, predicted_at, cost_at = (
        header.usual("label_column"),
        header.usual("prediction_column"),
        header.find("cost"),
    )
    if truth_at is None or (predicted_at is None) != (cost_at is None):
        raise InputError(
            f"{shown} is not a table of costs. {header.describe()}", "It needs label, prediction and cost."
        )

    def labels(place: int) -> list[str]:
        column = factor(columns[place], vocabulary.spell)
        return [column.labels[code] for code in column.codes]

    truths = labels(truth_at)
    if predicted_at is not None and cost_at is not None:
        cells = list(zip(truths, labels(predicted_at), numbers(columns[cost_at], f"the costs in {shown}"), strict=True))
    else:
        cells = [
            (truth, vocabulary.spell(name), cost)
            for place, name in enumerate(table.columns)
            if place != truth_at and name
            for truth, cost in zip(truths, numbers(columns[place], f'the column "{name}" of {shown}'), strict=True)
        ]
    costs = np.full((len(classes), len(classes) + 1), np.nan)
    for truth, predicted, cost in cells:
        row, column = vocabulary.code(truth), vocabulary.code(predicted) if predicted else len(classes)
        if row is None or column is None:  # a class that this test set doesn't have
            continue
        if not np.isnan(costs[row, column]):
            raise InputError(
                f"{shown} gives two costs for predicting {predicted} when the truth is {truth}.", "Keep one."
            )
        costs[row, column] = cost
    np.fill_diagonal(costs, np.nan_to_num(np.diag(costs)))
    unpriced = [f"{classes[column]} for {classes[row]}" for row, column in np.argwhere(np.isnan(costs[:, :-1]))]
    if unpriced:
        raise InputError(
            f"{shown} has no cost for {counted(len(unpriced), 'mistake')}, such as predicting "
            f"{listed(unpriced, most=3)}",
            "Give every mistake a cost, even if it is 0.",
        )
    costs[:, -1] = np.where(np.isnan(costs[:, -1]), costs[:, :-1].max(axis=1), costs[:, -1])
    return costs
