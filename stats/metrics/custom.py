"""A user's own metric, as a function of column sums. The jackknife and the bootstrap apply it to other sums."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass

import numpy as np

from discordant.stats.arrays import Floats, floats
from discordant.stats.metrics.base import UNBOUNDED, MetricError, Needs
from discordant.stats.metrics.sums import SumMetric

SAMPLE_COUNT = "n_samples"
_TRIALS = 16
_OUTSIDE_DOMAIN = ("math domain error", "expected a ")  # how `math` says so; any other ValueError is a bug to show


@dataclass(frozen=True)
class Metric:
    """A metric of your own: a function of the sums of some columns, which each model has for each sample.

    Parameters
    ----------
    name
        What the tables, the report and `margin` call it.
    function
        Takes each column's sum as a float, and returns a number. It is called for many sets of samples. Where it
        divides by zero or leaves a function's domain, the metric is undefined. It must keep its value when all the
        sums double, as a rate does; a total or a quantile is refused.
    higher_is_better
        False for a loss. A gate needs it, unless `name` is a well-known one.
    columns
        The columns, in the order of the function's parameters. Default: the parameters' names. `n_samples` is no
        column, but the number of samples.
    percent
        Whether the report shows 0.25 as 25%.

    Examples
    --------
    >>> wer = Metric("wer", lambda errors, words: errors / words, higher_is_better=False)
    >>> wer.function(3, 12)
    0.25
    """

    name: str
    function: Callable[..., float]
    _: KW_ONLY
    higher_is_better: bool | None = None
    columns: Sequence[str] = ()
    percent: bool = False


def _changes_with_size(function: Callable[..., float], names: Sequence[str]) -> bool:
    """Try the function on some sums and on their doubles. They are so large that smoothing makes no difference."""
    trials = np.random.default_rng(0).uniform(1e9, 2e9, (_TRIALS, len(names))).round()
    trials[:, [name == SAMPLE_COUNT for name in names]] = 4e9
    for sums in trials:
        with suppress(Exception), np.errstate(all="ignore"):  # made-up sums may lie outside its domain
            once, twice = (float(function(*(times * sums).tolist())) for times in (1, 2))
            if math.isfinite(once + twice) and not math.isclose(once, twice, rel_tol=0.01):
                return True
    return False


def custom_metric(metric: Metric) -> SumMetric:
    """Turn a user's definition into a metric, or refuse it if its value depends on the number of samples."""
    parameters = inspect.signature(metric.function).parameters.values()
    required = [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    names = [metric.columns] if isinstance(metric.columns, str) else list(metric.columns) or required
    if not (columns := tuple(name for name in names if name != SAMPLE_COUNT)):
        raise MetricError(
            f"the metric {metric.name} has no columns.", "Name its function's parameters after them, or give `columns`."
        )

    if _changes_with_size(metric.function, names):
        raise MetricError(
            f"the metric {metric.name} changes when every sample is given twice, so it measures the size of the test "
            f"set. Its function is given one number for each of {', '.join(names)}: the sum over the samples, and not "
            "their values.",
            f"For a mean, add the parameter {SAMPLE_COUNT} and divide by it. A median or another quantile can't be "
            "computed from sums.",
        )

    def value(sums: Sequence[float]) -> float:
        try:
            found = float(metric.function(*sums))
        except Exception as error:
            if isinstance(error, ArithmeticError) or str(error).startswith(_OUTSIDE_DOMAIN):
                return math.nan
            raise MetricError(
                f"the function of the metric {metric.name} raised {error!r}.",
                f"It must take the sums of {', '.join(names)}, and return one number.",
            ) from error
        return found if math.isfinite(found) else math.nan

    def combine(*sums: Floats) -> Floats:
        # One set of sums at a time: given arrays, a function that takes a mean would mix them without a word.
        rows = np.stack(np.broadcast_arrays(*sums), axis=-1)
        with np.errstate(all="ignore"):
            values = [value(row) for row in rows.reshape(-1, len(sums)).tolist()]
        return floats(values).reshape(rows.shape[:-1])

    return SumMetric(
        name=metric.name,
        title=metric.name,
        needs=Needs(columns=columns),
        higher_is_better=metric.higher_is_better is not False,
        undirected=metric.name if metric.higher_is_better is None else None,
        bounds=UNBOUNDED,
        percent=metric.percent,
        counts_missing=False,
        undefined_when="its function gives no number for these sums",
        terms=lambda samples: [1 if name == SAMPLE_COUNT else samples.columns[name] for name in names],
        combine=combine,
    )
