"""What Prefect's server is told of an error or a result. Only what is known to quote no sample goes there."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import ParamSpec, TypeVar, cast

from polars.exceptions import PanicException
from prefect import get_run_logger
from prefect.context import FlowRunContext
from prefect.states import Failed

from discordant.configs.errors import shareable
from discordant.configs.words import counted, verb
from discordant.stats.gate import Check, Criterion, Decision, Reason
from discordant.tasks.report.decision import decision_blocks, decision_paragraphs
from discordant.tasks.report.document import Block, Document, Grid, Paragraph, printable
from discordant.tasks.report.night import ONE_OF_A_POOL, Night, NightResult
from discordant.tasks.report.result import Result, document_of

Parameters = ParamSpec("Parameters")
Output = TypeVar("Output")

FAULTS = (Exception, PanicException)  # a panic is no Exception, and may quote a cell too
NOT_SHOWN = "(not shown)"
SHAREABLE_DETAILS = ("other settings", "not comparable", "order", "pending")  # they name settings, models and dates


class WithheldError(Exception):
    """Stands in for an error wherever Prefect would log it. Its text and its repr hold only what is shareable."""

    error: BaseException

    @classmethod
    def of(cls, error: BaseException) -> "WithheldError":
        """Wrap an error, so that the server sees only what may be shared of it."""
        withheld = cls(shareable(error))
        withheld.error = error
        return withheld


def withholding_errors(body: Callable[Parameters, Output]) -> Callable[Parameters, Output]:
    """Make a flow fail with a shareable message, and still raise the error itself to its caller."""

    @functools.wraps(body)
    def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Output:
        try:
            return body(*args, **kwargs)
        except FAULTS as error:
            tell_worker(f"error: {type(error).__name__}: {error}")
            get_run_logger().error("%s", shareable(error))
            # A deployment's run is called by Prefect's engine, which sends the server whatever that raises.
            raised = WithheldError.of(error) if _is_deployed() else error
            return cast(Output, Failed(message=shareable(error), data=raised))

    return guarded


def _is_deployed() -> bool:
    """Tell whether a deployment started this very run. `prefect.runtime` says so of its subflows too."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)


def tell_worker(text: str) -> None:
    """Write to the standard error of a deployment's run, which has no caller to show the text."""
    if _is_deployed():
        sys.stderr.write("".join(f"{printable(line)}\n" for line in text.split("\n")))


def shareable_summary(result: Result, where: str) -> Document:
    """Return a result's answer, its first table and the count of its warnings, which can be read in `where`."""
    document, run = document_of(result), result.summary if isinstance(result, NightResult) else None
    decision = result.decision
    opening: list[Block]
    if document.faults:
        opening = [Paragraph("The report couldn't be worded.", f"Verdict: {document.outcome or 'none'}.")]
    elif decision and isinstance(result, Night) and not run:
        opening = list(night_paragraphs(result))
    elif decision:
        opening = decision_blocks(shareable_decision(decision), "cumulative" if run and run.pool else "gate")
    else:
        opening = [document.opening[0], *(block for block in document.glance[:1] if isinstance(block, Grid))]
    opening += [night.revision for night in result.others] if isinstance(result, NightResult) else []
    if warnings := result.warnings:
        text = f"Read {verb(warnings, 'it', 'them')} in {where} before you act on this."
        opening.append(Paragraph(text, f"{counted(len(warnings), 'warning')}."))
    return Document(document.title, opening)


def night_paragraphs(night: Night) -> list[Paragraph]:
    """Return a night's own decision in shareable words, whatever its run or its pool decides."""
    decision = night.own_decision
    if decision is None:
        return [Paragraph(f"The night of {night.date} has no gate.")]
    return [ONE_OF_A_POOL] if night.decides_nothing else decision_paragraphs(shareable_decision(decision))


def shareable_decision(decision: Decision) -> Decision:
    """Return it without the messages of bad input, and without the slices' names, which are samples' values."""

    def of_criterion(criterion: Criterion) -> Criterion:
        return replace(criterion, slice=NOT_SHOWN) if criterion.slice_by else criterion

    def of_checks(checks: tuple[Check, ...]) -> tuple[Check, ...]:
        return tuple(replace(check, criterion=of_criterion(check.criterion)) for check in checks)

    def of_reason(reason: Reason) -> Reason:
        detail = reason.detail if reason.kind in SHAREABLE_DETAILS else "bad input. The run's standard error says more."
        return replace(reason, detail=detail, criterion=reason.criterion and of_criterion(reason.criterion))

    return replace(
        decision,
        checks=of_checks(decision.checks),
        if_gaps_wrong=of_checks(decision.if_gaps_wrong),
        reasons=tuple(map(of_reason, decision.reasons)),
    )
