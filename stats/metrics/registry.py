"""The built-in metrics by name. Each module lists its own in `METRICS`, and those such as `pass@5` in `FAMILIES`."""

from collections.abc import Callable

from discordant.stats.metrics import classification, columns, probability, ranking, regression, tags
from discordant.stats.metrics.base import Kind, Metric

METRICS: list[Metric] = [
    *classification.METRICS,
    *ranking.METRICS,
    *probability.METRICS,
    *regression.METRICS,
    *tags.METRICS,
]
FAMILIES: dict[str, Callable[[str], Metric]] = {**ranking.FAMILIES, **probability.FAMILIES, **columns.FAMILIES}


def find_metric(name: str, multi_label: bool = False) -> Metric | None:
    """Of two metrics of one name, the one for tags serves multi-label data."""
    named = [metric for metric in METRICS if metric.name == name]
    if named:
        return max(named, key=lambda metric: (metric.needs.truth is Kind.TAGS) == multi_label)
    family, _, parameter = name.partition("@")
    return FAMILIES[family](parameter) if family in FAMILIES else None


def metric_names() -> list[str]:
    return [*dict.fromkeys(metric.name for metric in METRICS), *(f"{family}@..." for family in FAMILIES)]
