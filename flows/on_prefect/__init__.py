"""All that imports Prefect. Its telemetry is turned off first, since it reads those variables as it is imported."""

from discordant.flows.environment import PRIVATE, set_defaults

set_defaults(PRIVATE)
