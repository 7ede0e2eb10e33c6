"""Refuses a setting that can't apply to what was read. Ignored, it would enter the signature as if it had applied."""

from collections.abc import Iterable, Sequence

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import SetupError
from discordant.configs.reading import Decoding, ReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import listed, nearest
from discordant.stats.metrics.base import Metric
from discordant.tasks.read.columns import PROBABILITY, TRUTH, Header
from discordant.tasks.read.formats.registry import format_extension
from discordant.tasks.read.load import FrameSource, LoadedSource
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.table import Source

_DELIMITED = (".csv", ".tsv", ".txt")
# The settings that only some formats have: what those formats are called, and their extensions.
_OF_FORMATS = {
    "encoding": ("a table of text", (*_DELIMITED, ".jsonl", ".ndjson", ".json")),
    "quoting": ("delimited text", _DELIMITED),
    "header": ("delimited text or a workbook", (*_DELIMITED, ".xlsx")),
}
_OF_CLASSES = ("positive", "label_separator", "label_map", "exact_labels", "scale", "threshold", "probability_column")


def check_examples(settings: CompareSettings) -> None:
    """Refuse a setting for the lists of samples where there are none. A night stores carried columns all the same."""
    if not settings.explain:
        refuse_if_set(settings, ["carry", "max_examples"], "--no-explain lists no samples")


def check_test(settings: CompareSettings, metrics: Iterable[Metric | None]) -> None:
    """Refuse a variant of McNemar's test where nothing is right or wrong."""
    if not any(metric and metric.binary for metric in metrics):
        refuse_if_set(settings, ["test"], "no metric is right or wrong on each sample", "It is for McNemar's test.")


def check_formats(settings: Decoding, sources: Iterable[Source | FrameSource | None]) -> None:
    """Refuse a setting for a format that none of the sources has."""
    files = [file for each in sources if isinstance(each, Source) and each.kind == "table" for file in each.files]
    extensions = {format_extension(file).removesuffix(".gz") for file in files}
    for name, (what, own) in _OF_FORMATS.items():
        if extensions.isdisjoint(own):
            refuse_if_set(settings, [name], f"no input is {what}")


def check_filter(reading: ReadOptions, loaded: Sequence[LoadedSource]) -> None:
    """Refuse a filter by which no task was read."""
    used = sorted({name for each in loaded for name in each.filters.values()})
    if not used:
        reason = "no input is a log of lm-evaluation-harness"
        refuse_if_set(reading, ["filter"], reason, "It names one of the harness's filters, and doesn't choose rows.")
    for name in reading.filter:
        if name not in used:
            raise SetupError(
                f'no task has the filter "{name}", which --filter names.{nearest(name, used)}',
                f"Leave it out. The tasks were read with {listed(used)}.",
            )


def check_holdings(
    reading: ReadOptions, tables: Sequence[ModelTable], labels: ModelTable | None, as_numbers: bool
) -> None:
    """Refuse a setting for something that the tables don't hold. `as_numbers` says that all metrics read numbers."""
    first = tables[0]
    if not first.has_predictions:
        unused = [*_OF_CLASSES, "trust_labels", "prediction_column"]
        refuse_if_set(reading, unused, f"only scores are read from {first.shown}")
        if not any(TRUTH in table.columns for table in [*tables, *filter(None, [labels])]):
            refuse_if_set(reading, ["label_column"], f"no truth is read from {first.shown}")
    elif as_numbers and not first.named(PROBABILITY):
        refuse_if_set(reading, _OF_CLASSES, "the metrics read the predictions as numbers")
    if all(part.series is None for table in tables for part in table.parts):
        refuse_if_set(reading, ["model_column"], f"{first.shown} is one model's log")
    if (name := reading.prediction_column) and all(Header(each.header, "").find(name) is None for each in tables):
        refuse_if_set(reading, ["prediction_column"], f'{first.shown} has no column "{name}"')
