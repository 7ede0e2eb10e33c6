"""What the Prefect flows share: a runner of named task runs, Dask, and reports as artifacts."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from discordant.configs.errors import clipped
from discordant.configs.settings import Running
from discordant.flows.runner import Item, Output, Runner, worker_count
from discordant.tasks.report.document import Document, printable

TASKS_PER_WORKER = 4  # of one step: each task run costs the server tens of milliseconds, so items go in batches
RETRY_DELAYS = [2.0, 10.0]


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    """A network or a shared disk may recover; bad input and faults of our own will not."""
    return isinstance(state.result(raise_on_failure=False), OSError)


@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_is_transient,
)
def _task(work: Callable[[], Any]) -> Any:
    return work()


def _each(step: Callable[[Item], Output], items: Sequence[Item]) -> Callable[[], list[Output]]:
    # Prefect walks the lists and dataclasses in a task's arguments and result, which is slow, but not a partial.
    return partial(list, [step(item) for item in items])


class PrefectRunner(Runner):
    def __init__(self, workers: int, tasks: TaskRunner[Any]) -> None:
        super().__init__(workers)
        self._tasks = tasks

    def _batches(
        self, name: str, step: Callable[[Item], Output], items: Sequence[Item], label: Callable[[Item], str]
    ) -> Iterator[list[Output]]:
        size = max(1, -(-len(items) // (TASKS_PER_WORKER * self.workers)))
        futures = []
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            title = f"{name} {clipped(printable(label(batch[0])))}".strip() + (
                f" and {len(batch) - 1} more" if len(batch) > 1 else ""
            )
            named = _task.with_options(name=name, task_run_name=title.replace("{", "{{").replace("}", "}}"))
            futures.append(self._tasks.submit(named, {"work": partial(_each, step, batch)}))
        for future in futures:
            yield future.result()()


@contextmanager
def prefect_runner(running: Running) -> Iterator[Runner]:
    """A runner for the flow run that calls this, on threads or on Dask."""
    workers = worker_count(running)
    with ExitStack() as stack:
        tasks: TaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers)
        if running.dask:
            from discordant.flows.cluster import dask_tasks

            # Without the address of this run's server, each Dask worker would start a server of its own.
            context = FlowRunContext.get()
            assert context is not None
            stack.enter_context(temporary_settings({PREFECT_API_URL: str(context.client.api_url)}))
            tasks, workers = stack.enter_context(dask_tasks(running.dask, workers))
        yield PrefectRunner(workers, stack.enter_context(tasks))


def publish(document: Document, key: str) -> None:
    """Shows a report in Prefect's UI, without its figures, which are files."""
    create_markdown_artifact(document.markdown(figures=False), re.sub(r"[^a-z0-9]+", "-", key.lower()), document.title)
