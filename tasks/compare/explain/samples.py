"""Tables of single samples: those that a model fixed or broke, and those whose label is probably wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Ints
from discordant.tasks.align.ids import pick_rows, readable
from discordant.tasks.align.index import Index
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import CacheEntry
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import Schema, build_table, named


def changed_samples(plan: ComparisonPlan, pairing: Pairing, contrasts: Sequence[CacheEntry]) -> pl.DataFrame:
    aligned, rows = plan.aligned, [entry.array("rows") for entry in contrasts]
    sizes = [len(own) for own in rows]
    broken = [np.arange(size) >= entry.facts["fixed"] for size, entry in zip(sizes, contrasts, strict=True)]
    values = {
        "model": named(aligned.models, np.repeat(pairing.candidates, sizes)),
        "baseline": named(aligned.models, np.repeat(pairing.references, sizes)),
        "change": named(["fixed", "broken"], np.concatenate(broken)),
    }
    if not aligned.has_predictions:
        scores = np.concatenate([entry.array("scores") for entry in contrasts], axis=1)
        values |= {"score": pl.Series(scores[0]), "baseline_score": pl.Series(scores[1])}
        return with_ids(aligned.index, plan.settings.carry, schemas.SAMPLES, values, np.concatenate(rows))

    # All models' unknown labels in one list, after the classes; no answer is null.
    classes, unknown_labels = aligned.index.classes, [series.facts["strays"] for series in aligned.first_runs]
    names, starts = (
        [*classes, *(label for own in unknown_labels for label in own)],
        np.cumsum([0, *map(len, unknown_labels)]),
    )
    answers = np.concatenate([entry.array("answers") for entry in contrasts], axis=1).astype(np.int64)
    for column, codes, models in zip(
        ("prediction", "baseline_prediction"), answers, (pairing.candidates, pairing.references), strict=True
    ):
        unknown = codes - 1 + starts[np.repeat(models, sizes)]
        values[column] = named(names, np.select([codes < len(classes), codes == len(classes)], [codes, -1], unknown))
    values["label"] = named(classes, np.concatenate([entry.array("truth") for entry in contrasts]))
    return with_ids(aligned.index, plan.settings.carry, schemas.SAMPLES, values, np.concatenate(rows))


def label_errors(plan: ComparisonPlan, suspects: Ints) -> pl.DataFrame:
    index = plan.aligned.index
    rows, answer, n_agreeing = suspects[np.argsort(-suspects[:, 2], kind="stable")[: plan.settings.max_examples]].T
    values = {
        "label": named(index.classes, index.truth()[rows]),
        "prediction": named(index.classes, answer),
        "models_agreeing": n_agreeing,
        "models": len(plan.aligned.models),
    }
    return with_ids(index, plan.settings.carry, schemas.LABEL_ERRORS, values, rows)


def with_ids(index: Index, carry: Sequence[str], schema: Schema, values: dict[str, Any], rows: Ints) -> pl.DataFrame:
    """Adds the ids of `rows`, and the columns that the user asked to carry along."""
    places = [0, *(1 + index.columns.index(ATTRIBUTE + name) for name in carry)]
    distinct, place = np.unique(rows, return_inverse=True)
    _, ids, *carried = pick_rows(index.entry.table().select(pl.nth(places)), distinct)[place].get_columns()
    table = build_table(schema, values | {"id": readable(ids)})
    return table.hstack(
        [
            column.alias(f"{name}_carried" if name in schema else name)
            for name, column in zip(carry, carried, strict=True)
        ]
    )
