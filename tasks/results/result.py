"""What a command returns: tables, the record of the run, and the report that is built from those two alone."""

import platform
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy

from discordant.configs.settings import PATH, Running, Settings
from discordant.configs.version import VERSION
from discordant.tasks.io.digests import digest
from discordant.tasks.io.output import REPORT_FILE, write_files
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.document import Document, Paragraph
from discordant.tasks.report.files import render_files

FORMAT_VERSION = 1


class Result:
    """`tables` holds every output table by the name of its file, and `run` what goes into `run.json`."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any]) -> None:
        self.tables = dict(tables)
        self.run = dict(run)

    def _build_document(self) -> Document:
        raise NotImplementedError

    @cached_property
    def _document(self) -> Document:
        return self._build_document()

    @property
    def verdict(self) -> str:
        """The report's first lines, as plain text."""
        return " ".join(str(block) for block in self._document.opening if isinstance(block, Paragraph))

    @property
    def warnings(self) -> list[str]:
        return list(self.run["warnings"])

    def write(self, folder: str | PathLike[str]) -> Path:
        """Writes the tables, `run.json`, the report and its figures. Returns the report's path."""
        write_files(Path(folder), render_files(self.tables, self.run, self._document))
        return Path(folder) / REPORT_FILE

    def _repr_markdown_(self) -> str:
        return self._document.markdown(figures=False)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"


class Comparison(Result):
    """The result of comparing models."""

    @property
    def leaderboard(self) -> pl.DataFrame:
        return self.tables["leaderboard"]

    @property
    def pairs(self) -> pl.DataFrame:
        return self.tables["pairs"]

    @property
    def gate(self) -> pl.DataFrame | None:
        """The gate's checks, if there was a baseline and a margin."""
        return self.tables.get("gate")

    def _build_document(self) -> Document:
        return comparison_report(self.tables, self.run)


def document_of(result: Result) -> Document:
    """The report as blocks, which are no part of the public API."""
    return result._document


def start_record(command: str, settings: Settings, inputs: Mapping[str, str]) -> dict[str, Any]:
    """The part of `run.json` that every command has.

    It holds no time and no machine, so equal runs write equal files.
    """
    fields = type(settings).model_fields
    values = settings.model_dump(mode="json", exclude={*Running.model_fields, "out"})
    changed = [
        f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in values.items()
        if name not in ("seed", "margin") and value != fields[name].default and fields[name].json_schema_extra != PATH
    ]
    changed += [f"margin={name}{'=' if name else ''}{size:g}" for name, size in values.get("margin", {}).items()]
    seed = [f"seed={values['seed']}"] if "seed" in values else []
    versions = {"discordant": VERSION, "python": platform.python_version()}
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "signature": " ".join(
            [f"discordant {VERSION} {command}", *changed, *seed, f"inputs={digest(sorted(inputs.values()))[:12]}"]
        ),
        "versions": versions | {module.__name__: module.__version__ for module in (np, pl, scipy)},
        "settings": values,
        "inputs": dict(inputs),
    }
