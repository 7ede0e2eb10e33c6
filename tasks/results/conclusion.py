"""How every command's last step builds its result, which is all that its report is made from."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl
import scipy

from discordant.configs.presenting import ReportOptions
from discordant.configs.settings import PATH, RunOptions, Settings
from discordant.configs.version import VERSION
from discordant.tasks.io.digests import digest
from discordant.tasks.results.record import FORMAT_VERSION, Record

AnyRecord = TypeVar("AnyRecord", bound=Record)
RecordHeader: TypeAlias = Mapping[str, Any]  # the first fields of a `RunRecord`


class Conclusion(NamedTuple, Generic[AnyRecord]):
    tables: Mapping[str, pl.DataFrame]  # each by the name of its file
    record: AnyRecord  # what goes into `run.json`


def conclusion(
    kind: type[AnyRecord],
    header: RecordHeader,
    tables: Mapping[str, pl.DataFrame],
    warnings: Iterable[str],
    verdict_warnings: Sequence[str] = (),
    **fields: Any,
) -> Conclusion[AnyRecord]:
    """Return a command's result. `verdict_warnings` could overturn its verdict, and come before the other warnings."""
    fields |= {"warnings": [*verdict_warnings, *warnings], "verdict_warnings": verdict_warnings}
    return Conclusion(tables, kind(**header, **fields))


def record_header(
    command: str, settings: Settings, inputs: Mapping[str, str], table_versions: Mapping[str, str] | None = None
) -> RecordHeader:
    """Return the fields with which every command's `run.json` begins. `inputs` has each file's digest."""
    values = settings.model_dump(mode="json", exclude={*RunOptions.model_fields, "out"})
    inputs_digest = digest(sorted(inputs.values()))[:12]
    libraries = {module.__name__: module.__version__ for module in (np, pl, scipy)}
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "signature": " ".join(["discordant", VERSION, command, *_chosen(settings, values), f"inputs={inputs_digest}"]),
        "versions": {"discordant": VERSION, "python": platform.python_version()} | libraries,
        "settings": values,
        "inputs": inputs,
    } | ({"table_versions": table_versions} if table_versions else {})


def _chosen(settings: Settings, values: Mapping[str, Any]) -> list[str]:
    """Return the settings that the signature names: the seed, and those that bear on a number and were changed."""
    chosen, by_metric = [], ("margin", "at_least", "at_most", "max_loss")
    for name, value in values.items():
        field = type(settings).model_fields[name]
        if name in ("seed", *by_metric, *ReportOptions.model_fields) or field.json_schema_extra == PATH:
            continue
        if field.default not in (value, getattr(settings, name)):
            chosen.append(f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}")
    for name in by_metric:
        for metric, size in values.get(name, {}).items():
            text = size if isinstance(size, str) else f"{size:g}"
            chosen.append(f"{name}={metric}={text}" if metric else f"{name}={text}")
    if "seed" in values:
        chosen.append(f"seed={values['seed']}")
    return chosen
