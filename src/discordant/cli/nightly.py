"""`discordant nightly`."""

import datetime as dt
from dataclasses import asdict, replace
from typing import Annotated, Any

from cyclopts import Parameter

from discordant.cli.exits import BAD_INPUT, gate_exit_code
from discordant.cli.flags import with_flags
from discordant.cli.prefect_session import start_prefect
from discordant.cli.terminal import JsonFlag, say, show_report
from discordant.configs.errors import InputError, listed
from discordant.configs.nightly import NightlySettings, parse_date
from discordant.flows.nightly import load_nightly, open_store, run_nightly
from discordant.flows.runner import direct_runner
from discordant.tasks.report.document import Paragraph
from discordant.tasks.results.result import document_of
from discordant.tasks.store.result import Night, PendingNight

FILE_ONLY = ("name", "out", "schedule", "expected_models")


def flags_without(*names: str) -> tuple[str, ...]:
    return tuple(name for name in NightlySettings.model_fields if name not in (*FILE_ONLY, *names))


def date_flag(name: str, text: str) -> dt.date:
    try:
        return parse_date(text)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None


@with_flags(NightlySettings, only=flags_without("concurrency"))
def nightly(
    config: str,
    /,
    *,
    date: str | None = None,
    force: Annotated[bool, Parameter(negative=())] = False,
    json: JsonFlag = False,
    **flags: Any,
) -> int:
    """Compare one night's models with their baseline, and store the result.

    Exits with 0 when done or the gate passed, 2 for bad input, 3 if the gate failed, and 4 if it was inconclusive.

    Parameters
    ----------
    config
        A TOML file of settings, which flags override.
    date
        The night, as YYYY-MM-DD. Default: today in the schedule's zone, moved by the date offset.
    force
        Store the night even if that drops a stored model whose input is gone.
    """
    settings = load_nightly(config, flags)
    day = settings.date_at(dt.datetime.now(dt.UTC)) if date is None else date_flag("--date", date)
    store = open_store(settings)  # before Prefect, which must never be given a URI with a password
    if settings.direct:
        night = run_nightly(settings, day, direct_runner(settings), force)
    else:
        start_prefect()
        from discordant.flows import nightly_flow

        given = {name: value for name, value in flags.items() if value is not None}
        night = nightly_flow(config, day, given, force)
    _show(night, store.report_location(day), json)
    aftermath = night.aftermath
    if aftermath.problems:
        say("error: " + "\n".join(aftermath.problems))
        if aftermath.outcome != "fail":
            return BAD_INPUT
    return gate_exit_code(aftermath.outcome, None)


def _show(night: Night | PendingNight, report: str | None, as_json: bool) -> None:
    aftermath, document = night.aftermath, document_of(night)
    opening = list(document.opening)
    if aftermath.verdicts:  # the pool's come first, since they are the ones that count
        opening = [*aftermath.verdicts, Paragraph("", "This night alone:"), *opening]
    others = [
        Paragraph(f" {each.verdict}", f"The night of {each.date}, brought up to date:") for each in aftermath.others
    ]
    details = {
        "outcome": aftermath.outcome,
        "decisions": [asdict(each) | {"date": str(each.date)} for each in aftermath.decisions],
        "other_nights": {str(each.date): each.record.night.verdict for each in aftermath.others},
    }
    glance = [*document.glance, *others]
    show_report(
        replace(document, opening=opening, glance=glance, details={**document.details, **details}), report, as_json
    )
    if isinstance(night, Night) and night.dropped_models:
        say(f"--force dropped {listed(night.dropped_models)} from the stored night of {night.date}.")
