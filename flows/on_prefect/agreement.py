"""The agreement pipeline as a Prefect flow."""

from typing import Annotated, Any

from prefect import flow

from discordant.configs.agreement import AgreementSettings
from discordant.configs.errors import checking_setup
from discordant.configs.load import load_settings
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.flows.on_prefect.form import settings_form
from discordant.flows.on_prefect.privacy import withholding_errors
from discordant.flows.on_prefect.runner import prefect_runner
from discordant.flows.on_prefect.runs import flow_body, publish, warnings_location
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.report.result import Agreement

AgreementOverrides = Annotated[dict[str, Any] | None, settings_form(AgreementSettings)]


@flow(name="discordant-agreement", persist_result=False, log_prints=False)
@withholding_errors
def agreement_flow(config: str | None = None, settings: AgreementOverrides = None) -> Agreement:
    """Measure how well raters agree.

    Args:
        config: The path of a TOML file of settings.
        settings: Override the file's. A setting that is left empty keeps the file's value, or else its default.
    """
    with checking_setup():
        chosen = load_settings(AgreementSettings, settings or {}, config)
    with flow_body(), prefect_runner(chosen) as runner:
        result = run_agreement(chosen, find_ratings(chosen), runner, WorkFolder(chosen.work_dir))
    publish(result, "discordant-agreement", warnings_location(chosen.out))
    return result
