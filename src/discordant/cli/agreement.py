"""`discordant agreement`."""

from typing import Any

from discordant.api import direct_runner
from discordant.cli.flags import required_out, with_flags
from discordant.cli.prefect_session import start_prefect
from discordant.cli.terminal import show_report
from discordant.configs.agreement import AgreementSettings
from discordant.configs.load import load_settings
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.output import REPORT_FILE
from discordant.tasks.results.result import document_of


@with_flags(AgreementSettings)
def agreement(*ratings: str, config: str | None = None, **flags: Any) -> None:
    """Measure how well raters agree, be they people or models. It needs no ground truth.

    Parameters
    ----------
    ratings
        Files, folders or patterns: a long table of id, rater and label, a column per rater, or a file per rater.
    config
        A TOML file of settings, which flags override.
    """
    settings = load_settings(AgreementSettings, flags | {"ratings": ratings or None}, config)
    out = required_out(settings.out)
    inputs = find_ratings(settings)
    if settings.direct:
        result = run_agreement(settings, inputs, direct_runner(settings), WorkFolder(settings.work_dir))
    else:
        start_prefect()
        from discordant.flows import agreement_flow

        result = agreement_flow(settings=settings.model_dump(mode="json", exclude_defaults=True))
    show_report(document_of(result), out / REPORT_FILE)
