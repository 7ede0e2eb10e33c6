"""The sizes of numbers within which the tests hold. They take fourth powers, which must stay floats."""

from collections.abc import Sequence

import numpy as np

from discordant.configs.errors import InputError
from discordant.configs.limits import LARGEST, SMALLEST
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.summarise import Summary


def check_sizes(plan: ComparisonPlan, summaries: Sequence[Summary]) -> None:
    """Refuse a metric whose test would overflow, or would take all models for equal."""
    for number, metric in enumerate(plan.metrics):
        if np.isfinite(metric.bounds).all():
            continue
        sizes = [float(np.nanmax(np.abs(run.array(f"0/{number}/influence")), initial=0)) for run in summaries]
        if max(sizes) > LARGEST:
            model = plan.aligned.series[int(np.argmax(sizes))].model_table.model
            raise InputError(f"{model} has values so large that the test of {metric.title} overflows.", "Cap them.")
        if 0 < max(sizes) < SMALLEST:
            raise InputError(
                f"the values behind {metric.title} are so small that its test would take them all for 0.",
                "Give them in a smaller unit, or as logarithms.",
            )
