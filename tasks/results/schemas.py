"""The columns of the output tables. Users' scripts rely on them: add columns, and never change or remove one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

TEXT, COUNT, NUMBER, FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
Schema = Mapping[str, pl.DataType]


def columns(dtype: pl.DataType, names: str) -> dict[str, pl.DataType]:
    """Return a schema of one type for the `names`, which spaces separate."""
    return dict.fromkeys(names.split(), dtype)


PAIR = columns(TEXT, "model_a model_b")
SLICE = columns(TEXT, "slice_by slice")
TEST = columns(NUMBER, "statistic pvalue log10_pvalue pvalue_adjusted") | {"significant": FLAG, "winner": TEXT}
TWO_BY_TWO = columns(COUNT, "both_correct only_a_correct only_b_correct both_wrong")
ESTIMATE = {"metric": TEXT, "higher_is_better": FLAG, "model": TEXT, "n": COUNT} | columns(
    NUMBER, "estimate ci_low ci_high"
)

PICKED = columns(NUMBER, "estimate_if_picked estimate_if_picked_low estimate_if_picked_high")
LEADERBOARD = ESTIMATE | columns(COUNT, "rank rank_low rank_high") | {"could_be_best": FLAG} | PICKED
_TESTED_PAIR = (
    {"metric": TEXT}
    | PAIR
    | {"n": COUNT}
    | columns(NUMBER, "difference ci_low ci_high")
    | {"test": TEXT}
    | TEST
    | columns(NUMBER, "bootstrap_low bootstrap_high")
    | TWO_BY_TWO
    | columns(NUMBER, "odds_ratio odds_ratio_low odds_ratio_high standard_error")
    | columns(FLAG, "exceeds_margin few_disagreements seed_sensitive")
    | {"resamples_needed": COUNT, "effective_n": NUMBER}
    | columns(NUMBER, "test_set_error run_error")
    | columns(COUNT, "runs_compared runs_a_ahead runs_b_ahead")
)
_SIMULTANEOUS = columns(NUMBER, "simultaneous_low simultaneous_high")
PAIRS = _TESTED_PAIR | _SIMULTANEOUS
SLICES = SLICE | _TESTED_PAIR | columns(NUMBER, "estimate_a estimate_b") | _SIMULTANEOUS
FOUND_SLICES = columns(TEXT, "description change") | {"share_of_change": NUMBER} | SLICES
SLICE_SEARCH = {"metric": TEXT} | PAIR | columns(COUNT, "columns words slices") | {"detectable_loss": NUMBER}
FACTORS = {"factor": TEXT} | PAIRS | columns(NUMBER, "estimate_a estimate_b")
INTERACTIONS = (
    columns(TEXT, "metric factor_a level_a factor_b level_b")
    | {"n": COUNT}
    | columns(NUMBER, "difference ci_low ci_high")
    | {"test": TEXT}
    | columns(NUMBER, "statistic pvalue log10_pvalue pvalue_adjusted")
    | {"significant": FLAG}
    | _SIMULTANEOUS
)
SLICE_METRICS = SLICE | ESTIMATE
RUNS = columns(TEXT, "metric model run") | {"estimate": NUMBER}
RATIO_AND_BAR = columns(NUMBER, "ratio ratio_low ratio_high relative_margin bar")
GATE = (
    columns(TEXT, "model baseline metric")
    | SLICE
    | columns(NUMBER, "difference ci_low ci_high confidence_level margin")
    | columns(TEXT, "verdict note")
    | {"higher_is_better": FLAG, "n": COUNT, "samples_needed": COUNT, "seed_sensitive": FLAG}
    | RATIO_AND_BAR
)
AGREEMENT = PAIR | columns(NUMBER, "agreement kappa error_kappa kappa_low kappa_high")
ENSEMBLES = PAIR | TWO_BY_TWO | columns(NUMBER, "best_accuracy oracle_accuracy gain")
CLASSES = columns(TEXT, "model class") | columns(COUNT, "support predicted") | columns(NUMBER, "precision recall f1")
CLASS_PAIRS = (
    PAIR | {"class": TEXT} | columns(COUNT, "only_a_correct only_b_correct") | columns(NUMBER, "f1_a f1_b") | TEST
)
CONFUSIONS = columns(TEXT, "model baseline label prediction") | columns(COUNT, "count baseline_count change")
LABEL_SHIFT = PAIR | {"statistic": NUMBER, "df": COUNT} | columns(NUMBER, "pvalue log10_pvalue pvalue_adjusted")
SAMPLES = columns(TEXT, "model baseline change id label prediction baseline_prediction") | columns(
    NUMBER, "score baseline_score"
)
TAGS = columns(TEXT, "model tag") | columns(COUNT, "support predicted") | columns(NUMBER, "precision recall f1")
CURVES = columns(TEXT, "model class") | columns(NUMBER, "threshold false_positive_rate recall precision")
RELIABILITY = columns(TEXT, "model class") | {"n": COUNT} | columns(NUMBER, "probability observed")
ERRORS = {"model": TEXT, "n": COUNT} | columns(NUMBER, "truth truth_high mean_error mean_absolute_error")
PREFERENCES = columns(TEXT, "model opponent") | columns(COUNT, "wins ties losses")
POSITION_BIAS = {"n": COUNT} | columns(NUMBER, "estimate ci_low ci_high pvalue")
LABEL_ERRORS = columns(TEXT, "id label prediction") | columns(COUNT, "models_agreeing models")


def build_table(schema: Schema, values: Mapping[str, Any] | None = None) -> pl.DataFrame:
    """Return a table in `schema` from arrays, lists and single values. NaN, and an absent column, become null."""
    values = values or {}
    if unknown := values.keys() - schema.keys():
        raise KeyError(f"not in the schema: {unknown}")
    sized = [value for value in values.values() if isinstance(value, list | pl.Series) or np.ndim(value)]
    height = len(sized[0]) if sized else 0
    return pl.DataFrame([_column(name, dtype, values.get(name), height) for name, dtype in schema.items()])


def _column(name: str, dtype: pl.DataType, value: Any, height: int) -> pl.Series:
    if isinstance(value, pl.Series):
        return value.cast(dtype).alias(name)
    if isinstance(value, np.ndarray) and value.ndim:
        return pl.Series(name, value, nan_to_null=True).cast(dtype)
    items = value if isinstance(value, list) else [value]
    column = pl.Series(name, [None if item != item else item for item in items], dtype)
    return column if isinstance(value, list) else column.new_from_index(0, height)


def named(names: list[str], codes: Any) -> pl.Series:
    """Return the names of `codes`; null for -1."""
    return pl.Series([*names, None], dtype=pl.String).gather(np.asarray(codes, np.int64))


def rows_table(schema: Schema, rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Return a table in `schema` from rows, which may lack columns or have others."""
    return pl.DataFrame([_column(name, dtype, [row.get(name) for row in rows], 0) for name, dtype in schema.items()])
