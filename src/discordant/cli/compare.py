"""`discordant compare`."""

from typing import Any

from discordant.api import direct_runner
from discordant.cli.exits import gate_exit_code
from discordant.cli.flags import required_out, with_flags
from discordant.cli.prefect_session import start_prefect
from discordant.cli.terminal import show_report
from discordant.configs.compare import CompareSettings
from discordant.configs.load import load_settings
from discordant.flows.compare import run_comparison
from discordant.flows.loading import find_inputs
from discordant.tasks.compare.choices import check_settings
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.output import REPORT_FILE
from discordant.tasks.results.result import document_of


@with_flags(CompareSettings)
def compare(*predictions: str, config: str | None = None, **flags: Any) -> int:
    """Rank models and test every pair, from their per-sample predictions.

    Exits with 0 when done or the gate passed, 2 for bad input, 3 if the gate failed, and 4 if it was inconclusive.

    Parameters
    ----------
    predictions
        Prediction files, folders or patterns.
    config
        A TOML file of settings, which flags override.
    """
    settings = load_settings(CompareSettings, flags | {"predictions": predictions or None}, config)
    out = required_out(settings.out)
    # What can be refused at once is, before the wait for Prefect.
    check_settings(settings)
    inputs = find_inputs(settings)
    if settings.direct:
        result = run_comparison(settings, inputs, direct_runner(settings), WorkFolder(settings.work_dir))
    else:
        start_prefect()
        from discordant.flows import compare_flow

        result = compare_flow(settings=settings.model_dump(mode="json", exclude_defaults=True))
    show_report(document_of(result), out / REPORT_FILE)
    return gate_exit_code((result.run["gate"] or {}).get("verdict"), settings.on_inconclusive)
