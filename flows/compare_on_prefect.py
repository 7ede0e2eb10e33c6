"""The compare pipeline as a Prefect flow."""

from typing import Any

from prefect import flow

from discordant.configs.compare import CompareSettings
from discordant.configs.load import load_settings
from discordant.flows.compare import run_comparison
from discordant.flows.loading import find_inputs
from discordant.flows.orchestration import prefect_runner, publish
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.results.result import Comparison, document_of


@flow(name="discordant-compare", persist_result=False)
def compare_flow(config: str | None = None, settings: dict[str, Any] | None = None) -> Comparison:
    """Compares models by the TOML file `config` and by `settings`, which override it."""
    chosen = load_settings(CompareSettings, settings or {}, config)
    with prefect_runner(chosen) as runner:
        result = run_comparison(chosen, find_inputs(chosen), runner, WorkFolder(chosen.work_dir))
    publish(document_of(result), "discordant-comparison")
    return result
