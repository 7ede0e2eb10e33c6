"""The name under which deployments store the backfill flow."""

from discordant.flows.on_prefect.backfill import backfill_flow

__all__ = ["backfill_flow"]

backfill_flow.__module__ = __name__  # from which Prefect makes a new deployment's entrypoint
