"""The compare pipeline as a Prefect flow."""

from typing import Annotated, Any

from prefect import flow

from discordant.configs.compare import CompareSettings
from discordant.configs.load import load_settings
from discordant.flows.compare import run_comparison
from discordant.flows.inputs import find_inputs
from discordant.flows.on_prefect.form import settings_form
from discordant.flows.on_prefect.runner import prefect_runner
from discordant.flows.on_prefect.runs import flow_body, in_state, publish
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.results.result import Comparison

Overrides = Annotated[dict[str, Any] | None, settings_form(CompareSettings)]


@flow(name="discordant-compare", persist_result=False)
def compare_flow(config: str | None = None, settings: Overrides = None) -> Comparison:
    """Ranks models and tests every pair, from their per-sample predictions.

    Args:
        config: The path of a TOML file of settings.
        settings: Override the file's. A setting that is left empty keeps the file's value, or else its default.
    """
    chosen = load_settings(CompareSettings, settings or {}, config)
    with flow_body(), prefect_runner(chosen) as runner:
        result = run_comparison(chosen, find_inputs(chosen), runner, WorkFolder(chosen.work_dir))
    publish(result, "discordant-comparison")
    return in_state(result)
