"""The reader of plain tables: a file, or a folder of part files, in any of the registered formats."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.tasks.io.listing import Found, numeric_order
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.sources.base import Candidate, Detected, Reader, Search, named_apart, shown_files
from discordant.tasks.read.sources.partitions import (
    FolderTable,
    any_value,
    folder_values,
    keys_to_join,
    with_folders,
    without_folders,
)
from discordant.tasks.read.sources.parts import joined_parts
from discordant.tasks.read.sources.runs import grouped
from discordant.tasks.read.table import FormatOptions, Source, Table

# As Spark, Dask, PyArrow, DuckDB and Polars name their part files.
_PART = re.compile(r"part[-_.]?\d+|part-(\w-)?\d{5}\b.*|\d+\.part|data_\d+|0\d{7}|[0-9a-f]{32}-\d+")
_PART_OF_TOTAL = re.compile(r"(?:(?P<prefix>.*?)[-_.])?\d{3,}-of-(?P<total>\d{3,})(-[0-9a-f]+)?")


class TableFiles(Reader):
    """Files of the given formats. A table is named after its file or, where that tells none apart, its folder."""

    kind = "table"
    title = "a table"

    def __init__(self, formats: Sequence[FileFormat]) -> None:
        self.formats = formats

    def detect(self, search: Search) -> Detected:
        """Return a source for each file, or for each set of part files and partitions."""
        files = [file for file in search.files if any(known.detect(file.name) for known in self.formats)]
        for file in files:
            file.check_path()  # before any is opened
        beside = [
            file for file in files if not file.named and self.format_of(file.name).is_side_file(file, search.reading)
        ]
        if len(beside) == len(files) and not search.earlier:  # opening them says why they are no tables
            beside = []
        files = [file for file in files if file not in beside]
        tables = [
            table
            for in_folder in grouped(files, [file.folder for file in files]).values()
            for table in _tables_in_folder({file: self._stem(file.name) for file in in_folder})
        ]
        warning = (
            f"Passed over {counted(len(beside), 'file')} with a single object, such as settings, in place of a "
            f"table: {listed((file.shown for file in beside), most=4)}."
        )
        sources = [
            replace(source, folders=folder_values(source.files)) for source in named_apart(self._joined(tables, search))
        ]
        return Detected(sources, beside, [warning] if beside else [])

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Open each file in its format, and join them."""
        parts = {}
        for place, (path, shown) in enumerate(shown_files(source).items()):
            folders = {key: values[place] for key, values in source.folders.items()}
            parts[shown] = with_folders(self.format_of(path.name).open(path, shown, options), folders)
        return joined_parts(parts)

    def scan(self, source: Source) -> tuple[pl.LazyFrame, list[str]] | None:
        """Scan its files, if they are of one format that can."""
        known, *others = {self.format_of(file) for file in source.files}
        return None if others else known.scan_source(source)

    def settings_for(self, source: Source) -> Collection[str]:
        """Return the settings that the format of any of its files takes."""
        return {name for file in source.files for name in self.format_of(file).settings}

    def format_of(self, name: str) -> FileFormat:
        """Return the format of a file that `detect` took."""
        return next(known for known in self.formats if known.detect(name))

    def _stem(self, name: str) -> str:
        """Return a name without its format's suffix, or the name of a compression before that."""
        if not (suffix := next(filter(None, (known.detect(name) for known in self.formats)), "")):
            return name
        return re.sub(r"\.(snappy|zstd|gz|gzip|lz4)$", "", name[: -len(suffix)]) or name

    def _folder_name(self, name: str) -> str:
        """Return what a folder calls a model. A hive partition, `model=x`, is named by its value."""
        partition = re.fullmatch(r"\w+=([^=]+)", name)
        return unquote(partition[1]) if partition else self._stem(name)

    def _joined(self, tables: Sequence[FolderTable], search: Search) -> list[Candidate]:
        """Name the tables. Join those whose paths differ only in folders such as region=eu that hold parts of one."""
        places = [(folder, name) for folder, name, _ in tables]
        # Two in one folder, which differ only in their format, are rivals for a name.
        keys = keys_to_join(self, tables, search) if len(set(places)) == len(places) else []
        alike = [(any_value(folder, keys), name) for folder, name in places] if keys else range(len(tables))
        candidates = []
        for group in grouped(tables, alike).values():
            folder, name, first = group[0]
            folders = without_folders(folder, keys) if keys else folder.split("/")
            path = (*map(self._folder_name, folders), *filter(None, [name]))
            files = tuple(file for _, _, source in group for file in source.files)
            candidates.append((replace(first, name=path[-1], shown=any_value(first.shown, keys), files=files), path))
        return candidates


def _tables_in_folder(stems: dict[Found, str]) -> Iterator[FolderTable]:
    """Yield a table for each of a folder's files, and one for each set of part files."""
    by_prefix = defaultdict(list)
    for file, stem in stems.items():
        if numbered := _PART_OF_TOTAL.fullmatch(stem):
            by_prefix[numbered["prefix"] or ""].append(file)
        # DuckDB counts from zero; people who name two models data_1 and data_2 don't.
        elif _PART.fullmatch(stem) and (not stem.startswith("data_") or "data_0" in stems.values()):
            by_prefix[""].append(file)
        else:
            yield file.folder, stem, Source(stem, file.shown, (file.location,), named=file.named)
    for prefix, parts in by_prefix.items():
        parts.sort(key=lambda file: numeric_order(file.name))
        numbered = _PART_OF_TOTAL.fullmatch(stems[parts[0]])
        if numbered and len(parts) != (total := int(numbered["total"])):
            raise InputError(
                f"{parts[0].shown} is one of {counted(total, 'part')}, but {len(parts):,} of them were found.",
                "Give the folder with all of its parts, and none from an earlier run.",
            )
        name = prefix if len(parts) < len(stems) else ""
        shown = parts[0].shown_folder if len(parts) > 1 else parts[0].shown
        locations, named = tuple(file.location for file in parts), all(file.named for file in parts)
        yield parts[0].folder, name, Source(name, shown, locations, named=named)
