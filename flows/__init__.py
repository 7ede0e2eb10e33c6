"""The order of the steps, and the Prefect flows that run them. Prefect is imported only when a flow is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from discordant.flows.agreement_on_prefect import agreement_flow
    from discordant.flows.backfill_on_prefect import backfill_flow
    from discordant.flows.compare_on_prefect import compare_flow

    from discordant.flows.nightly_on_prefect import nightly_flow

__all__ = ["agreement_flow", "backfill_flow", "compare_flow", "nightly_flow"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.removesuffix('_flow')}_on_prefect"), name)
