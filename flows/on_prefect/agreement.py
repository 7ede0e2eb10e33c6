"""The agreement pipeline as a Prefect flow."""

from typing import Annotated, Any

from prefect import flow

from discordant.configs.agreement import AgreementSettings
from discordant.configs.load import load_settings
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.flows.on_prefect.form import settings_form
from discordant.flows.on_prefect.runner import prefect_runner
from discordant.flows.on_prefect.runs import flow_body, publish
from discordant.tasks.agreement.conclude import Agreement
from discordant.tasks.io.cache import WorkFolder

Overrides = Annotated[dict[str, Any] | None, settings_form(AgreementSettings)]


@flow(name="discordant-agreement", persist_result=False)
def agreement_flow(config: str | None = None, settings: Overrides = None) -> Agreement:
    """Measures how well raters agree.

    Args:
        config: The path of a TOML file of settings.
        settings: Override the file's. A setting that is left empty keeps the file's value, or else its default.
    """
    chosen = load_settings(AgreementSettings, settings or {}, config)
    with flow_body(), prefect_runner(chosen) as runner:
        result = run_agreement(chosen, find_ratings(chosen), runner, WorkFolder(chosen.work_dir))
    publish(result, "discordant-agreement")
    return result
