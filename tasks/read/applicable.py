"""Refusals of settings that can't apply to the input. If ignored, they would be reported as if they had applied."""

from collections.abc import Iterable, Sequence

from discordant.configs.compare import ExplainOptions, TestOptions
from discordant.configs.errors import SetupError
from discordant.configs.reading import Decoding, ReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import joined, listed, nearest
from discordant.stats.metrics.base import BaseMetric
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import PROBABILITY, TRUTH
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.load import FrameSource, LoadedSource
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.sources.base import Reader
from discordant.tasks.read.sources.registry import FORMATS, READERS, reader_of
from discordant.tasks.read.table import Source

OF_CLASSES = ("positive", "label_separator", "label_map", "exact_labels", "scale", "threshold", "probability_column")


def check_examples(explaining: ExplainOptions) -> None:
    """Refuse a setting for the lists of samples where there are none. A night stores carried columns all the same."""
    if not explaining.explain:
        refuse_if_set(
            explaining, ["carry", "max_examples", "find_slices", "text_column"], "--no-explain lists no samples"
        )


def check_test(testing: TestOptions, metrics: Iterable[BaseMetric | None]) -> None:
    """Refuse a variant of McNemar's test where nothing is right or wrong."""
    if not any(metric and metric.binary for metric in metrics):
        refuse_if_set(testing, ["test"], "no metric is right or wrong on each sample", "It is for McNemar's test.")


def check_formats(decoding: Decoding, sources: Iterable[Source | FrameSource | None]) -> None:
    """Refuse a setting that only some readers take, if none of the sources is theirs."""
    on_disk = [source for source in sources if isinstance(source, Source)]
    taken = {name for source in on_disk for name in reader_of(source).settings_for(source)}
    readers: list[FileFormat | Reader] = [*FORMATS, *READERS]
    for name, setting in type(decoding).model_fields.items():
        titles = [reader.title for reader in readers if name in reader.settings]
        if titles and name not in taken:
            reason = f"no input is {joined(titles, most=len(titles), word='or')}"
            refuse_if_set(decoding, [name], reason, f"Its help says: {setting.description}")


def check_filter(reading: ReadOptions, loaded: Sequence[LoadedSource]) -> None:
    """Refuse a filter by which no task was read."""
    used = sorted({name for source in loaded for name in source.filters.values()})
    for name in reading.filter:
        if name not in used:
            raise SetupError(
                f'no task has the filter "{name}", which --filter names.{nearest(name, used)}',
                f"Leave it out. The tasks were read with {listed(used) or 'no filter'}.",
            )


def check_holdings(
    reading: ReadOptions, tables: Sequence[ModelTable], labels: ModelTable | None, as_numbers: bool
) -> None:
    """Refuse a setting for something that the tables don't hold. `as_numbers` says that all metrics read numbers."""
    first = tables[0]
    if not first.has_predictions:
        unused = [*OF_CLASSES, "trust_labels", "prediction_column"]
        refuse_if_set(reading, unused, f"only scores are read from {first.shown}")
        if not any(TRUTH in table.columns for table in [*tables, *filter(None, [labels])]):
            refuse_if_set(reading, ["label_column"], f"no truth is read from {first.shown}")
    elif as_numbers and not first.named(PROBABILITY):
        refuse_if_set(reading, OF_CLASSES, "the metrics read the predictions as numbers")
    if all(part.series is None for table in tables for part in table.parts):
        refuse_if_set(reading, ["model_column"], f"{first.shown} is one model's log")
    if (name := reading.prediction_column) and all(Header(table.header, "").find(name) is None for table in tables):
        refuse_if_set(reading, ["prediction_column"], f'{first.shown} has no column "{name}"')
