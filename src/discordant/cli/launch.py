"""How `compare` and `agreement` are run: directly, or as a flow."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar, cast

from discordant import flows
from discordant.cli.prefect_session import start_prefect
from discordant.configs.settings import RunOptions
from discordant.flows.processes import ProcessRunner
from discordant.flows.runner import Runner, direct_runner
from discordant.tasks.io.cache import Cache, WorkFolder

AnyResult = TypeVar("AnyResult")


def launch(settings: RunOptions, pipeline: Callable[[Runner, Cache], AnyResult], flow: str) -> AnyResult:
    """Run `pipeline` directly, or else the `flow` that does the same on Prefect."""
    if settings.direct:
        with closing(ProcessRunner(direct_runner(settings).workers)) as runner:
            return pipeline(runner, WorkFolder(settings.work_dir))
    start_prefect()
    # The file goes along, since a metric's module may lie beside it.
    given = settings.model_dump(mode="json", exclude_unset=True)
    return cast(AnyResult, getattr(flows, flow)(settings.config_file, given))
