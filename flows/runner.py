"""A runner maps a step over its inputs. The pipelines are written once against it, for threads, Prefect and Dask."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from discordant.configs.errors import InputError
from discordant.configs.settings import RunOptions

Item = TypeVar("Item")
Output = TypeVar("Output")
Other = TypeVar("Other")

MOST_DEFAULT_WORKERS = 8  # each holds a model's rows in memory


class Progress:
    """Hears how the work is going. This one tells nobody; the command line sets one that does."""

    @contextmanager
    def step(self, name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Span a step, and give a function to call with each number of items done."""
        yield lambda done: None


progress: ContextVar[Progress] = ContextVar("progress", default=Progress())  # noqa: B039, it has no state


def cores() -> int:
    """Return the number of processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(running: RunOptions) -> int:
    """Return the number of tasks to run at a time."""
    return running.workers or min(cores(), MOST_DEFAULT_WORKERS)


@functools.cache  # a second block would come from the heap, and have to be zeroed
def keep_freed_memory() -> None:
    """Make glibc reuse the memory of NumPy's temporary arrays. With many models, faulting it in takes a tenth of a run.

    It keeps up to twice the largest block that was freed so far, of those below 32 MiB: see mallopt(3).
    """
    bytes(30 << 20)  # never touched, so it costs nothing


class Runner:
    """Runs steps on a pool of threads, which NumPy and Polars keep busy since they release the GIL."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        keep_freed_memory()

    def map(
        self, name: str, step: Callable[[Item], Output], items: Sequence[Item], label: Callable[[Item], str] = str
    ) -> list[Output]:
        """Return the results in the order of `items`. Of several failures, raise the first item's."""
        outputs: list[Output] = []
        with progress.get().step(name, len(items)) as advance:
            for batch in self._batches(name, step, items, label):
                outputs += batch
                advance(len(batch))
        return outputs

    def map_lists(
        self,
        name: str,
        step: Callable[[Item], Output],
        lists: Sequence[Sequence[Item]],
        label: Callable[[Item], str] = lambda _: "",
    ) -> list[list[Output]]:
        """Map the items of all `lists` as one step, and return a list of results for each. No items are no step."""
        items = [item for some in lists for item in some]
        outputs = iter(self.map(name, step, items, label) if items else ())
        return [[next(outputs) for _ in some] for some in lists]

    def map_across(
        self, name: str, step: Callable[[Item], Output], lists: Sequence[Sequence[Item]]
    ) -> list[list[Output]]:
        """As `map_lists`, but with the first items of all lists first. Lists that aren't empty are of one length."""
        by_place = self.map_lists(name, step, list(zip(*filter(None, lists), strict=True)))
        by_list = zip(*by_place, strict=True)
        return [list(next(by_list)) if some else [] for some in lists]

    def call(self, name: str, step: Callable[[], Output]) -> Output:
        """Run a step that has a single task."""
        return self.map(name, lambda _: step(), [""])[0]

    def expect_much(self) -> None:
        """Hear that steps of many items are coming, in time to start whatever helps with those."""

    def both(self, few: Callable[["Runner"], Output], many: Callable[["Runner"], Other]) -> tuple[Output, Other]:
        """Run two series of steps, of which neither needs the other: one of a few long tasks, and one of many."""
        return few(self), many(self)

    def _batches(
        self,
        name: str,
        step: Callable[[Item], Output],
        items: Sequence[Item],
        label: Callable[[Item], str],
    ) -> Iterator[list[Output]]:
        if self.workers == 1 or len(items) == 1:
            yield from ([step(item)] for item in items)
            return
        with ThreadPoolExecutor(self.workers) as pool:
            contexts = [copy_context() for _ in items]  # so that a step's use of the cache is counted for its run
            yield from ([output] for output in pool.map(lambda context, item: context.run(step, item), contexts, items))


class WithinStep(Runner):
    """A runner for steps that are part of another. They run there, one after the other, and show no progress."""

    def __init__(self) -> None:
        super().__init__(workers=1)

    def map(
        self,
        name: str,
        step: Callable[[Item], Output],
        items: Sequence[Item],
        label: Callable[[Item], str] = str,
    ) -> list[Output]:
        """Return the results in the order of `items`."""
        return [step(item) for item in items]


def direct_runner(running: RunOptions) -> Runner:
    """Return a runner that needs no Prefect."""
    if running.dask:
        raise InputError(
            "Dask runs the tasks of a Prefect flow, so --dask can't be used with --direct or the Python API."
        )
    return Runner(worker_count(running))
