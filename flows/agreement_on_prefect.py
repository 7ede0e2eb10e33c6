"""The agreement pipeline as a Prefect flow."""

from typing import Any

from prefect import flow

from discordant.configs.agreement import AgreementSettings
from discordant.configs.load import load_settings
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.flows.orchestration import prefect_runner, publish
from discordant.tasks.agreement.conclude import Agreement
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.results.result import document_of


@flow(name="discordant-agreement", persist_result=False)
def agreement_flow(config: str | None = None, settings: dict[str, Any] | None = None) -> Agreement:
    """Measures agreement between raters by the TOML file `config` and by `settings`, which override it."""
    chosen = load_settings(AgreementSettings, settings or {}, config)
    with prefect_runner(chosen) as runner:
        result = run_agreement(chosen, find_ratings(chosen), runner, WorkFolder(chosen.work_dir))
    publish(document_of(result), "discordant-agreement")
    return result
