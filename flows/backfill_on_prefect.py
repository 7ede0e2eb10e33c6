"""The backfill pipeline as a Prefect flow, with a flow run of its own for each night that is run."""

import datetime as dt
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from prefect import flow

from discordant.configs.load import load_settings
from discordant.configs.nightly import NightlySettings
from discordant.flows.backfill import Outcome, date_range, run_backfill
from discordant.flows.nightly_on_prefect import in_gate_state
from discordant.flows.orchestration import prefect_runner
from discordant.tasks.store.result import Night


@flow(name="discordant-backfill", persist_result=False)
def backfill_flow(
    config: str, first: dt.date, last: dt.date, force: bool = False, settings: dict[str, Any] | None = None
) -> list[Outcome]:
    """Stores the nights from `first` to `last` that are new or have changed, or with `force` all of them.

    If a night fails, so does the run, once it has done the others.
    """
    chosen = load_settings(NightlySettings, settings or {}, config)
    # Only on Dask are a night's steps task runs: thousands of them would swamp a small server.
    with prefect_runner(chosen) if chosen.dask else nullcontext() as runner:
        return run_backfill(chosen, date_range(chosen, first, last), force, partial(_launch, chosen.name), runner)


def _launch(name: str, date: dt.date, work: Callable[[], Night]) -> Night:
    """No event is sent for a failed gate, since an alert on a night long past is noise."""

    @flow(name="discordant-backfill-night", flow_run_name=f"{name} {date}", persist_result=False)
    def night() -> Night:
        return in_gate_state(work())

    return night()
