"""Groups the files that a user points at into sources, and names them."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from discordant.configs.errors import InputError, SetupError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed, nearest
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.listing import Found, differing_parts, is_output, list_pattern
from discordant.tasks.io.location import Location, is_remote
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.formats.registry import format_extension, unknown_format
from discordant.tasks.read.harnesses import inspect_runs, lm_eval
from discordant.tasks.read.harnesses.inspect_files import ARCHIVE_EXTENSION
from discordant.tasks.read.harnesses.runs import model_sources
from discordant.tasks.read.partitions import any_time, hold_different_samples, without_time
from discordant.tasks.read.table import Source, column_key
from discordant.tasks.read.table_formats import refuse_table_formats

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt)?|.*\.(md|rst|toml|py)|thumbs\.db|desktop\.ini", re.IGNORECASE
)
# As Spark, Dask, PyArrow, DuckDB and Polars name their part files.
_PART = re.compile(r"part[-_.]?\d+|part-(\w-)?\d{5}\b.*|\d+\.part|data_\d+|0\d{7}|[0-9a-f]{32}-\d+")
_SHARD = re.compile(r"(?:(?P<prefix>.*?)[-_.])?\d{3,}-of-(?P<total>\d{3,})(-[0-9a-f]+)?")
_LARGEST_SETTINGS = 1 << 18  # bytes
# Keys by which a JSON object shows that it holds samples, if in a shape that must be refused.
_SAMPLE_KEYS = {"columns", "samples", *USUAL_NAMES["id_column"], *USUAL_NAMES["prediction_column"]}

# A source under its first name, with the path whose parts can tell it from others of that name.
Candidate = tuple[Source, tuple[str, ...]]


class NoInputError(SetupError):
    """A path, folder or pattern holds nothing to read."""


def discover(
    patterns: Sequence[str],
    skip: Sequence[Path | str] = (),
    reading: ReadOptions | None = None,
    work_dir: str | None = None,
) -> tuple[list[Source], list[str]]:
    """The sources in some files, folders, globs or URIs, sorted by name, and warnings about what was passed over.

    Folders in `skip`, and earlier outputs, are not descended into. Any look into a file follows `reading`.
    """
    reading = reading or ReadOptions.model_validate({})
    files: dict[str, Found] = {}
    unknown: dict[str, Found] = {}
    for pattern in patterns:
        found = [file for file in list_pattern(pattern, skip) if file.named or not _NOT_DATA.fullmatch(file.name)]
        refuse_table_formats(found)
        others = [file for file in found if not _is_readable(file)]
        if others and others[0].named:
            raise unknown_format(others[0].shown)
        if len(others) == len(found):
            raise _nothing_in(pattern, others)
        unknown.update({file.location: file for file in others})
        for file in filter(_is_readable, found):
            if file.named or file.location not in files:
                files[file.location] = file

    readable = inspect_runs.without_companions([files[location] for location in sorted(files)])
    unread = [
        file for file in inspect_runs.without_companions([*readable, *unknown.values()]) if file.location in unknown
    ]
    for file in readable:
        _check_file_name(file)
    of_inspect, rest, inspect_warnings = inspect_runs.find_runs(readable)
    of_lm_eval, tables, warnings = lm_eval.find_runs(rest)
    warnings += inspect_warnings
    settings = [file for file in tables if _holds_settings(file, reading)]
    if settings and (len(settings) < len(tables) or of_inspect or of_lm_eval):
        tables = [file for file in tables if file not in settings]
        warnings.append(
            f"Passed over {counted(len(settings), 'JSON file')} with a single object, such as settings, in place of a "
            f"table: {listed((file.shown for file in settings), most=4)}."
        )
    sources = _named_apart(_joined_over_time(_table_candidates(tables), reading, WorkFolder(work_dir)))
    for runs in (of_inspect, of_lm_eval):
        models, repeats = model_sources(runs)
        sources += models
        warnings += repeats
    if warnings and not sources:
        raise NoInputError(warnings[0], "Run it again with that flag.")
    if unread:
        names = listed(_printable(file.shown) for file in unread)
        warnings.append(f"Passed over {counted(len(unread), 'file')} of unknown format: {names}.")
    _check_names(sources)
    return sorted(sources, key=lambda source: source.name), warnings


def _is_readable(file: Found) -> bool:
    return bool(format_extension(file.name)) or file.name.lower().endswith(ARCHIVE_EXTENSION)


def _printable(path: str) -> str:
    """With the bytes that aren't UTF-8 as escapes."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _check_file_name(file: Found) -> None:
    """A path names a model in tables and reports, which hold only UTF-8."""
    for path in (file.shown, file.location):
        if _printable(path) != path:
            raise InputError(f"the path {_printable(path)} is not UTF-8.", "Rename that file or folder.")


def _holds_settings(file: Found, reading: ReadOptions) -> bool:
    """Whether it is like the config.json or metrics.json that training leaves beside the predictions."""
    if file.named or not file.name.lower().endswith(".json"):
        return False
    with Location.of(file.location).open() as stream:
        start = stream.read(_LARGEST_SETTINGS)
    try:
        content = json.loads(start if reading.encoding == "utf-8" else start.decode(reading.encoding))
    except (ValueError, RecursionError):
        return False
    named = [*reading.id_column, *reading.score_column, *filter(None, [reading.prediction_column])]
    keys = _SAMPLE_KEYS | set(map(column_key, named))
    return isinstance(content, dict) and not any(
        column_key(key) in keys and isinstance(value, list | dict) for key, value in content.items()
    )


def _nothing_in(pattern: str, others: Sequence[Found]) -> NoInputError:
    if others:
        way_out = unknown_format(pattern).hint.replace("Save it", "Save them")
        names = listed(file.name for file in others)
        return NoInputError(f"{pattern} holds no file of a format that can be read, only {names}.", way_out)
    if is_remote(pattern):
        folder, _, name = pattern.rstrip("/").rpartition("/")
        beside = Location.of(folder).names() if "://" in folder and "*" not in folder else {}
        hint = nearest(name, beside)
        return NoInputError(f"No file matches {pattern}.{hint}", "Check the bucket's name and the path.")
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111
    if is_output(path):
        return NoInputError(f"{pattern} is the output of an earlier run.", "Keep predictions in a folder of their own.")
    if path.is_dir():
        return NoInputError(f"The folder {pattern} holds no files to read.", "Check the path.")
    absent = next((step for step in (path, *path.parents) if step.parent.is_dir()), path)
    hint = nearest(absent.name, (entry.name for entry in absent.parent.iterdir() if entry.name != absent.name))
    return NoInputError(f"No file matches {pattern}.{hint}", "Check the path.")


def _stem(name: str) -> str:
    if not (extension := format_extension(name)):
        return name
    return re.sub(r"\.(snappy|zstd|gz|gzip|lz4)$", "", name[: -len(extension)]) or name


def _folder_name(name: str) -> str:
    """A hive partition, `model=x`, is named by its value."""
    partition = re.fullmatch(r"\w+=([^=]+)", name)
    return unquote(partition[1]) if partition else _stem(name)


def _table_candidates(files: Sequence[Found]) -> list[Candidate]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.folder].append(file)

    candidates: list[Candidate] = []
    for folder, held in by_folder.items():
        path = tuple(map(_folder_name, folder.split("/")))
        stems = {_stem(file.name) for file in held}
        parts = defaultdict(list)
        for file in held:
            stem = _stem(file.name)
            if shard := _SHARD.fullmatch(stem):
                parts[shard["prefix"] or ""].append(file)
            # DuckDB counts from zero; people who name two models data_1 and data_2 don't.
            elif _PART.fullmatch(stem) and (not stem.startswith("data_") or "data_0" in stems):
                parts[""].append(file)
            else:
                candidates.append((Source(stem, file.shown, (file.location,), named=file.named), (*path, stem)))
        for prefix, group in parts.items():
            group.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))
            _check_shards(group)
            own_path = (*path, prefix) if prefix and len(group) < len(held) else path
            shown = group[0].shown_folder if len(group) > 1 else group[0].shown
            locations = tuple(file.location for file in group)
            named = all(file.named for file in group)
            candidates.append((Source(own_path[-1], shown, locations, named=named), own_path))
    return candidates


def _joined_over_time(candidates: list[Candidate], reading: ReadOptions, work: WorkFolder) -> list[Candidate]:
    """Makes one table of those whose paths differ only in folders such as date=2026-03-01, if their samples differ."""
    tables = defaultdict(list)
    for source, path in candidates:
        folder = source.files[0].rpartition("/")[0]
        own_name = path[len(folder.split("/")) :]  # none for part files, which are named by their folder
        tables[any_time(folder), own_name].append(source)
    partitioned = [group for group in tables.values() if len(group) > 1]
    # Two in one folder, such as a.csv and a.parquet, are rivals for a name.
    has_rivals = any(len({Path(each.files[0]).parent for each in group}) < len(group) for group in partitioned)
    if not partitioned or has_rivals or not hold_different_samples(partitioned[0][0], partitioned[0][1], reading, work):
        return candidates
    joined = []
    for (folder, own_name), (first, *others) in tables.items():
        path = (*map(_folder_name, without_time(folder)), *own_name)
        files = tuple(file for source in (first, *others) for file in source.files)
        joined.append((replace(first, name=path[-1], shown=any_time(first.shown), files=files), path))
    return joined


def _check_shards(group: Sequence[Found]) -> None:
    shard = _SHARD.fullmatch(_stem(group[0].name))
    if shard and len(group) != int(shard["total"]):
        raise InputError(
            f"{group[0].shown} is one of {counted(int(shard['total']), 'part')}, but {len(group):,} of them were "
            "found.",
            "Give the folder with all of its parts, and none from an earlier run.",
        )


def _named_apart(candidates: Sequence[Candidate]) -> list[Source]:
    """Sources that share a name are named by the parts of their paths that differ."""
    uses = Counter(source.name for source, _ in candidates)
    paths = [path for source, path in candidates if uses[source.name] > 1]
    names = dict(zip(paths, differing_parts(paths), strict=True))
    return [replace(source, name=names.get(path) or source.name) for source, path in candidates]


def _check_names(sources: Sequence[Source]) -> None:
    seen: dict[str, Source] = {}
    for source in sources:
        if (other := seen.setdefault(source.name, source)) is not source:
            raise InputError(
                f'{other.shown} and {source.shown} would both be the model "{source.name}".',
                "Rename one of them, or leave it out.",
            )
