"""The order of the steps, and the Prefect flows that run them. Prefect is imported only when a flow is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from discordant.flows.nightly_on_prefect import nightly_flow
    from discordant.flows.on_prefect.agreement import agreement_flow
    from discordant.flows.on_prefect.backfill import backfill_flow
    from discordant.flows.on_prefect.compare import compare_flow

__all__ = ["agreement_flow", "backfill_flow", "compare_flow", "nightly_flow"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Deployments store the nightly flow's module, which the manual names.
    module = "nightly_on_prefect" if name == "nightly_flow" else f"on_prefect.{name.removesuffix('_flow')}"
    return getattr(import_module(f"{__name__}.{module}"), name)
