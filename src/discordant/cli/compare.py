"""`discordant compare`."""

from functools import partial
from typing import Any

from discordant.cli.exits import exit_code
from discordant.cli.flags import required_out, with_flags
from discordant.cli.launch import launch, own_runner
from discordant.cli.terminal import JsonFlag, show_report
from discordant.configs.checks import check_settings
from discordant.configs.compare import CompareSettings
from discordant.configs.load import load_settings


@with_flags(CompareSettings)
def compare(*predictions: str, config: str | None = None, json: JsonFlag = False, **flags: Any) -> int:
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
    check_settings(settings)  # what can be refused at once is, before the wait for Prefect
    with own_runner(settings, settings.predictions) as runner:
        from discordant.flows.compare import run_comparison
        from discordant.flows.inputs import find_inputs
        from discordant.tasks.io.output import report_location
        from discordant.tasks.read.applicable import check_examples
        from discordant.tasks.report.result import document_of

        check_examples(settings)
        result = launch(settings, runner, partial(run_comparison, settings, find_inputs(settings)), "compare_flow")
    show_report(document_of(result), report_location(out), json)
    return exit_code(result.decision)
