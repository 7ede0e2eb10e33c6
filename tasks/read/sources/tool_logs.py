"""What the readers of evaluation tools share. Each says which run a file is of, and which samples it holds."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import clipped, counted
from discordant.tasks.io.listing import Found
from discordant.tasks.io.location import Location
from discordant.tasks.read.formats.json_values import JsonObject, line_records, parse_document, parse_json
from discordant.tasks.read.formats.text import open_text
from discordant.tasks.read.sources.base import Detected, Reader, Search
from discordant.tasks.read.sources.runs import Run, grouped, model_sources, sample_table
from discordant.tasks.read.table import FormatOptions, KnownColumns, Source, Table, column_key

_WRONG_LAYOUT = (LookupError, TypeError, AttributeError, ValueError, pl.exceptions.PolarsError)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError)


@dataclass(frozen=True)
class LogFile:
    """A local file that holds one task's samples."""

    path: Path
    shown: str
    task: str
    source: Source
    reading: ReadOptions

    def document(self) -> Any:
        """Parse it as one JSON value."""
        with open_text(self.path, self.shown) as text:
            return parse_json(text.read(), self.shown)

    def records(self) -> Iterator[JsonObject]:
        """Yield the JSON object on each line."""
        with open_text(self.path, self.shown) as text:
            yield from (record for _, record in line_records(enumerate(text, 1), self.shown))


@dataclass(frozen=True)
class LogRows:
    """What one file holds."""

    rows: Sequence[JsonObject]  # one for each sample, or for each repeat of it. Values are numbers, text or None
    scores: Sequence[str]  # the columns on offer as scores
    directions: Mapping[str, bool] = field(default_factory=dict)  # whether higher is better, where the tool says
    notes: Sequence[str] = ()  # whole sentences for the report's warnings
    reported: Mapping[str, Any] = field(default_factory=dict)  # the tool's own means; a warning says where ours differ


class ToolLogs(Reader):
    """The files of an evaluation tool. A reader gives `run` and `samples`, and the names of some columns."""

    id: tuple[str, ...] = ("task", "id")  # the column `task` is added to every row
    repeat = "repeat"  # the column that numbers a sample's repeats. They are averaged, unless a setting names it
    fingerprint: str | None = None  # `KnownColumns` explains this and the next two
    usual: tuple[str, ...] = ()
    model: str | None = None

    def run(self, file: Found) -> Run | None:
        """Return the run that a file is of, or None if the tool didn't write it. Go by its `name` and `head`."""
        raise NotImplementedError

    def samples(self, log: LogFile) -> LogRows:
        """Read a file. A KeyError or the like is reported as a layout that isn't known."""
        raise NotImplementedError

    def caveats(self, rows: Sequence[JsonObject]) -> Sequence[str]:
        """Return warnings about all of a model's rows together."""
        return ()

    def detect(self, search: Search) -> Detected:
        """Return a source for each model."""
        runs: list[Run] = []
        for file in search.files:
            with self.known_layout(file.shown):
                runs += filter(None, [self.run(file)])
        sources, warnings = model_sources(runs)
        leftovers = tuple(start for run in runs for start in run.leftovers)
        return Detected(sources, [file for file in search.files if file.location.startswith(leftovers)], warnings)

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Return a row for each sample, or for each repeat of it if a setting names that column."""
        reading, as_zero = options.reading, options.reading.missing == "wrong"
        rows: list[JsonObject] = []
        notes: list[str] = []
        logs, counted_as_zero = [], False
        for path, task in zip(map(Path, source.files), source.tasks, strict=True):
            if not task:
                continue
            shown = source.shown if len(source.files) == 1 else f"{path.parent.name}/{path.name}"
            with self.known_layout(shown):
                log = self.samples(LogFile(path, shown, task, source, reading))
                if not (log.rows and log.scores):
                    what = "scores that are numbers" if log.rows else "samples"
                    raise InputError(f"{shown} is {self.title} that holds no {what}.", "Leave it out.")
                of_log = [{"task": task} | row for row in log.rows]
                means, gaps = self._averaged(of_log, log, as_zero)
                notes += [*log.notes, *_mismatch_warning(means, log, shown)]
            logs.append(log)
            rows += of_log if self.keeps_repeats(reading) else means
            if gaps and not self.keeps_repeats(reading):
                counted_as_zero |= as_zero
                notes.append(
                    f"{shown} has {counted(gaps, self.repeat)} without a score, of samples that have one in another "
                    f"{self.repeat}. {'Each counts as 0.' if as_zero else 'Such a sample then lacks that score.'}"
                )
        scores = tuple(dict.fromkeys(name for log in logs for name in log.scores))
        directions = {
            name: higher
            for name, higher in {name: higher for log in logs for name, higher in log.directions.items()}.items()
            if all(log.directions.get(name) == higher for log in logs if name in log.scores)
        }
        known = KnownColumns(self.id, scores, self.fingerprint, directions, counted_as_zero=counted_as_zero)
        if len(rows) < sum(len(log.rows) for log in logs):
            known = replace(known, averaged=self.repeat)
        known = replace(known, usual=tuple(name for name in self.usual if name in scores), model=self.model)
        with self.known_layout(source.shown):
            return sample_table(rows, known, [*notes, *self.caveats(rows)], source.shown)

    def keeps_repeats(self, reading: ReadOptions) -> bool:
        """Tell whether a setting asks for each repeat as a row of its own."""
        return self.repeat in map(column_key, [reading.run_column or reading.attempt_column or "", *reading.id_column])

    @contextmanager
    def known_layout(self, shown: str) -> Iterator[None]:
        """Refuse, by the tool's name, a file that is damaged or lacks what its reader looks up."""
        try:
            yield
        except InputError:
            raise
        except (*_WRONG_LAYOUT, *_DAMAGED_ARCHIVE) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else clipped(str(error).partition("\n")[0])
            raise InputError(
                f"{shown} looks like {self.title}, but is cut short, damaged or of an unknown layout ({cause}).",
                "Give the file as the tool wrote it, or save its scores as a table with a row for each sample.",
            ) from None

    def _averaged(self, rows: list[JsonObject], log: LogRows, as_zero: bool) -> tuple[list[JsonObject], int]:
        """Return a row for each sample, and the number of unscored repeats of samples that have a score.

        A number that some repeat lacks is a gap, as the repeats that ended in an error may be the worst. `as_zero`
        fills in the scores instead. Text is that of the first repeat.
        """
        if self.repeat not in rows[0]:
            return rows, 0
        samples, gaps = [], 0
        keys, scores = [*self.id, *filter(None, [self.model])], log.scores
        zeroed = {*scores, *(name for name, higher in log.directions.items() if higher)} if as_zero else set()
        for repeats in grouped(rows, [tuple(row[key] for key in keys) for row in rows]).values():
            sample = {name: value for row in reversed(repeats) for name, value in row.items() if value is not None}
            for name in sample.keys() - keys:
                values = [row[name] for row in repeats if row.get(name) is not None]
                if name in scores or all(isinstance(value, float) for value in values):
                    is_whole = len(values) == len(repeats) or name in zeroed
                    sample[name] = math.fsum(values) / len(repeats) if is_whole else None
            gaps += sum(any(row.get(name) is None and name in sample for name in scores) for row in repeats)
            samples.append({name: sample.get(name) for name in {**repeats[0], **sample} if name != self.repeat})
        return samples, gaps


def read_document(location: str, shown: str) -> Any:
    """Parse a small JSON file beside the samples, which may be remote."""
    with Location.of(location).open() as file:
        return parse_document(file.read(), shown)


def number(value: object) -> float | None:
    """Return a count or a time as a float, so that it is averaged over repeats. Anything else is None."""
    return float(value) if isinstance(value, int | float) else None


def only_text(responses: Any) -> Any:
    """Return a response without the lists around it, where it is the only one."""
    while isinstance(responses, list) and len(responses) == 1:
        responses = responses[0]
    return responses or None


def mean_of(rows: Sequence[JsonObject], name: str) -> float | None:
    """Return the mean of a column's values, if there are any and all are numbers."""
    values = [row[name] for row in rows if row.get(name) is not None]
    return math.fsum(values) / len(values) if values and all(number(value) is not None for value in values) else None


def _mismatch_warning(rows: Sequence[JsonObject], log: LogRows, shown: str) -> Iterator[str]:
    """Yield a warning if the mean of some score is not the figure that the tool reports."""
    for name in log.scores:
        reported, mean = number(log.reported.get(name)), mean_of(rows, name)
        if reported is not None and mean is not None and abs(reported - mean) > 1.1e-4:  # some tools give 4 decimals
            yield f"{shown} reports {reported:.4g} for {name}, but the mean of its samples, used here, is {mean:.4g}."
            return
