"""How `compare` and `agreement` are run: directly, or as a flow."""

import glob
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar, cast

from discordant import flows
from discordant.cli.prefect_session import start_prefect
from discordant.configs.settings import RunOptions
from discordant.flows.processes import MANY_ITEMS, ProcessRunner
from discordant.flows.runner import Runner, direct_runner

if TYPE_CHECKING:
    from discordant.tasks.io.cache import Cache

AnyResult = TypeVar("AnyResult")


@contextmanager
def own_runner(settings: RunOptions, paths: Sequence[str]) -> Iterator[Runner | None]:
    """Give the runner for `--direct`. For many files its processes start now, and import while this one does."""
    if not settings.direct:
        yield None
        return
    with closing(ProcessRunner(direct_runner(settings).workers)) as runner:
        if sum(len(glob.glob(f"{path}/*") or glob.glob(path)) for path in paths) >= MANY_ITEMS:  # noqa: PTH207
            runner.expect_much()
        yield runner


def launch(
    settings: RunOptions, runner: Runner | None, pipeline: "Callable[[Runner, Cache], AnyResult]", flow: str
) -> AnyResult:
    """Run `pipeline` on the runner, or without one the `flow` that does the same on Prefect."""
    from discordant.tasks.io.cache import WorkFolder

    if runner:
        return pipeline(runner, WorkFolder(settings.work_dir))
    start_prefect()
    # The file goes along, since a metric's module may lie beside it.
    given = settings.model_dump(mode="json", exclude_unset=True)
    return cast(AnyResult, getattr(flows, flow)(settings.config_file, given))
