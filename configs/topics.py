"""The order in which `--help` and the manual show the settings: the usual ones first, and the rest by topic."""

from discordant.configs.compare import CompareSettings, ExplainOptions, Gating, MetricOptions, Subgroups, TestOptions
from discordant.configs.presenting import ReportOptions
from discordant.configs.reading import Matching, ReadOptions
from discordant.configs.settings import RunOptions, Settings

MAIN = "Main settings"
FIRST = [
    *("predictions", "labels", "out", "metric", "higher_is_better", "lower_is_better", "baseline", "margin", "alpha"),
    *("slice", "cluster", "id_column", "model_column", "label_column", "prediction_column", "score_column"),
    *("probability_column", "missing", "format", "direct"),
]
# A setting belongs to the first topic whose options have it.
TOPICS: dict[type[Settings], str] = {
    Gating: "The gate",
    MetricOptions: "Metrics",
    Subgroups: "Slices, tasks and clusters",
    TestOptions: "Tests and intervals",
    Matching: "Reading files",
    ReadOptions: "Reading predictions",
    ExplainOptions: "The report",
    ReportOptions: "The report",
    RunOptions: "Running",
}


def by_topic(kind: type[Settings]) -> dict[str, list[str]]:
    """Return a command's settings under their topics, in the order to show them. Those that only it has come first."""
    specific = [name for name in kind.model_fields if name not in CompareSettings.model_fields]
    topics = {MAIN: [*specific, *(name for name in FIRST if name in kind.model_fields)]}
    placed = set(topics[MAIN])
    for options, topic in TOPICS.items():
        names = [name for name in options.model_fields if name in kind.model_fields and name not in placed]
        placed.update(names)
        if names:
            topics.setdefault(topic, []).extend(names)
    return topics
