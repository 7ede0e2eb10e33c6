"""The nightly pipeline as a Prefect flow. The gate's verdict becomes the run's state, and an event."""

import datetime as dt
from typing import Annotated, Any, cast

from prefect import flow, get_client
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed

from discordant.configs.load import load_settings
from discordant.configs.nightly import NightlySettings
from discordant.flows.nightly import run_nightly
from discordant.flows.on_prefect.form import settings_form
from discordant.flows.on_prefect.runner import prefect_runner
from discordant.flows.on_prefect.runs import flow_body, publish
from discordant.tasks.store.result import Night

# Both are kinds of Completed: the night is stored, and a retry would find the same. Failed means that it isn't.
STATES = {"fail": "GateFailed", "inconclusive": "GateInconclusive"}
EVENTS = {"fail": "discordant.gate.failed", "inconclusive": "discordant.gate.inconclusive"}

Overrides = Annotated[dict[str, Any] | None, settings_form(NightlySettings, without=("out", "schedule", "concurrency"))]


@flow(name="discordant-nightly", persist_result=False)
def nightly_flow(config: str, date: dt.date | None = None, settings: Overrides = None, force: bool = False) -> Night:
    """Compares one night's models with their baseline, and stores the result.

    Args:
        config: The path of the series' TOML file.
        date: The night. Default: the one for which the run was scheduled, however late it starts.
        settings: Override the file's. A setting that is left empty keeps the file's value, or else its default.
        force: Store the night even if that drops a stored model whose input is gone.
    """
    chosen = load_settings(NightlySettings, settings or {}, config)
    date = date or chosen.date_at(flow_run.scheduled_start_time)
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=f"{chosen.name} {date}")
    with flow_body(), prefect_runner(chosen) as runner:
        night = run_nightly(chosen, date, runner, force)
    publish(night, f"discordant-nightly-{chosen.name}")
    if event := EVENTS.get(night.gate_outcome or ""):
        emit_event(
            event,
            resource={"prefect.resource.id": f"discordant.nightly.{chosen.name}", "prefect.resource.name": chosen.name},
            payload={"date": str(date), "candidates": night.run["gate"]["candidates"], "summary": night.verdict},
        )
    return in_gate_state(night)


def in_gate_state(night: Night) -> Night:
    """For a flow to return. Prefect takes the state for the run's, and hands the caller the night inside it."""
    name = STATES.get(night.gate_outcome or "", "Completed")
    return cast(Night, Completed(name=name, message=night.verdict, data=night))
