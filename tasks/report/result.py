"""What a command returns: tables, the record of the run, and the report that is built from those two alone."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, overload

import polars as pl

from discordant.stats.caching import cached_property
from discordant.stats.gate import Decision
from discordant.tasks.io.output import write_files
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.document import Document
from discordant.tasks.report.files import decision_of, document_or_outcome, render_files, report_options
from discordant.tasks.report.markdown import report_markdown
from discordant.tasks.report.page import notebook_html
from discordant.tasks.results.record import AgreementRecord, ComparisonRecord, Record, ScoresRecord


class Result:
    """`tables` holds every output table by the name of its file, and `run` what goes into `run.json`."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any] | Record) -> None:
        self.tables = dict(tables)
        self.run = run.as_dict() if isinstance(run, Record) else dict(run)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the report, whose parts are worded on demand and can't be pickled. It is built again."""
        return {name: value for name, value in vars(self).items() if name != "_document"}

    def _build_document(self) -> Document:
        raise NotImplementedError

    @cached_property
    def _document(self) -> Document:
        judged = self.run.get("night") or self.run.get("gate") or {}
        return self._in_its_run(document_or_outcome(self._build_document, judged.get("verdict")))

    def _in_its_run(self, alone: Document) -> Document:
        """Return the report with whatever else its run has decided."""
        return alone

    @property
    def verdict(self) -> str:
        """The report's first lines, as plain text."""
        return self._document.verdict

    @cached_property
    def _gate_decision(self) -> Decision | None:
        return decision_of(self.run)

    @property
    def decision(self) -> Decision | None:
        """The gate's, if there is one."""
        return self._gate_decision

    @property
    def passed(self) -> bool:
        """True only if there is a gate and it passed, so that the command would exit with 0."""
        return self.decision is not None and self.decision.outcome == "pass"

    def __bool__(self) -> NoReturn:
        raise TypeError("a result is neither true nor false. To ask whether its gate passed, use result.passed.")

    @property
    def warnings(self) -> list[str]:
        return list(self.run["warnings"])

    @overload
    def write(self, folder: PathLike[str]) -> Path: ...
    @overload
    def write(self, folder: str) -> Path | str: ...
    def write(self, folder: str | PathLike[str]) -> Path | str:
        """Write the tables, `run.json`, the report and its figures. Return the report's path, or its URI on S3."""
        return write_files(folder, render_files(self.tables, self.run, lambda: self._document))

    def _repr_markdown_(self) -> str:
        return report_markdown(self._document, report_options(self.run).top, figures=False)

    def _repr_html_(self) -> str:
        return notebook_html(self._document, report_options(self.run).top)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"


class Comparison(Result):
    """The result of comparing models."""

    @cached_property
    def record(self) -> ComparisonRecord:
        return ComparisonRecord.model_validate(self.run)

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
        return comparison_report(self.tables, self.record)


def document_of(result: Result) -> Document:
    """Return the report as blocks, which are no part of the public API."""
    return result._document


class Agreement(Result):
    """The result of measuring agreement between raters."""

    @cached_property
    def record(self) -> AgreementRecord:
        return AgreementRecord.model_validate(self.run)

    @property
    def coefficients(self) -> pl.DataFrame:
        return self.tables["coefficients"]

    @property
    def pairs(self) -> pl.DataFrame:
        return self.tables["rater_pairs"]

    def _build_document(self) -> Document:
        from discordant.tasks.report.agreement.sections import agreement_report  # a comparison needn't wait for it

        return agreement_report(self.tables, self.record)


class ScoresResult(Result):
    def _build_document(self) -> Document:
        from discordant.tasks.report.scores import scores_report

        return scores_report(self.tables, ScoresRecord.model_validate(self.run))
