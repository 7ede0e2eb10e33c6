"""The name under which deployments store the nightly flow."""

from discordant.flows.on_prefect.nightly import nightly_flow

__all__ = ["nightly_flow"]

nightly_flow.__module__ = __name__  # from which Prefect makes a new deployment's entrypoint
