"""The name under which deployments store the agreement flow."""

from discordant.flows.on_prefect.agreement import agreement_flow

__all__ = ["agreement_flow"]

agreement_flow.__module__ = __name__  # from which Prefect makes a new deployment's entrypoint
