"""`discordant agreement`."""

from functools import partial
from typing import Any

from discordant.cli.flags import required_out, with_flags
from discordant.cli.launch import launch, own_runner
from discordant.cli.terminal import JsonFlag, show_report
from discordant.configs.agreement import AgreementSettings
from discordant.configs.load import load_settings


@with_flags(AgreementSettings)
def agreement(*ratings: str, config: str | None = None, json: JsonFlag = False, **flags: Any) -> None:
    """Measure how well raters agree, be they people or models. It needs no ground truth.

    Parameters
    ----------
    ratings
        Files, folders or patterns: a long table of id, rater and label, a column per rater, or a file per rater.
    config
        A TOML file of settings, which flags override.
    """
    from discordant.flows.agreement import find_ratings, run_agreement
    from discordant.tasks.io.output import report_location
    from discordant.tasks.report.result import document_of

    settings = load_settings(AgreementSettings, flags | {"ratings": ratings or None}, config)
    out = required_out(settings.out)
    with own_runner(settings, settings.ratings) as runner:
        result = launch(settings, runner, partial(run_agreement, settings, find_ratings(settings)), "agreement_flow")
    show_report(document_of(result), report_location(out), json)
