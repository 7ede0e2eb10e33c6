"""The compare pipeline as a Prefect flow."""

from typing import Annotated, Any

from prefect import flow

from discordant.configs.checks import check_settings
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import checking_setup
from discordant.configs.load import load_settings
from discordant.flows.compare import run_comparison
from discordant.flows.inputs import find_inputs
from discordant.flows.on_prefect.form import settings_form
from discordant.flows.on_prefect.privacy import withholding_errors
from discordant.flows.on_prefect.runner import prefect_runner
from discordant.flows.on_prefect.runs import flow_body, in_state, publish, warnings_location
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.report.result import Comparison

CompareOverrides = Annotated[dict[str, Any] | None, settings_form(CompareSettings)]


@flow(name="discordant-compare", persist_result=False, log_prints=False)
@withholding_errors
def compare_flow(config: str | None = None, settings: CompareOverrides = None) -> Comparison:
    """Rank models and test every pair, from their per-sample predictions.

    Args:
        config: The path of a TOML file of settings.
        settings: Override the file's. A setting that is left empty keeps the file's value, or else its default.
    """
    with checking_setup():
        chosen = load_settings(CompareSettings, settings or {}, config)
        check_settings(chosen)
    with flow_body(), prefect_runner(chosen) as runner:
        result = run_comparison(chosen, find_inputs(chosen), runner, WorkFolder(chosen.work_dir))
    return in_state(result, publish(result, "discordant-comparison", warnings_location(chosen.out)))
