"""The name under which deployments store the compare flow."""

from discordant.flows.on_prefect.compare import compare_flow

__all__ = ["compare_flow"]

compare_flow.__module__ = __name__  # from which Prefect makes a new deployment's entrypoint
