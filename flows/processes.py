"""A runner that gives some of a step's items to other processes. It is the command line's, with `--direct`.

Many small items are mostly Python, and threads then wait for the GIL: on 300 models, two were slower than one.
A process only ever helps. Whatever it fails at, this one does itself, so every error is raised here.
"""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

from discordant.flows.runner import Item, Output, Runner, cores, keep_freed_memory

MANY_ITEMS = 32  # with fewer, a process isn't worth its memory and its imports
BATCHES_PER_WORKER = 3  # of the items that are left, so that batches shrink and the workers end together
SERVE = "from discordant.flows.processes import serve; serve()"


class Worker:
    """A process that runs what it is sent. It ends with the process that started it, however that ends."""

    def __init__(self, threads: int) -> None:
        environment = {"POLARS_MAX_THREADS": str(threads), **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    def call(self, work: Callable[[], Output]) -> Output:
        """Return `work()`. If that raises, the process ends, and this raises too."""
        assert self.process.stdin
        assert self.process.stdout
        _send(work, self.process.stdin)
        output: Output = pickle.loads(pickle.load(self.process.stdout))
        return output


class ProcessRunner(Runner):
    """Runs a step of many items here and in `workers - 1` other processes, and any other step on threads."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._started: list[Worker] = []
        self._idle: SimpleQueue[Worker] = SimpleQueue()

    def expect(self, items: int) -> None:
        """Start the processes, if a step of so many items would use them. None is waited for."""
        while items >= MANY_ITEMS and len(self._started) < self.workers - 1:
            self._started.append(Worker(max(1, cores() // self.workers)))
            Thread(target=self._when_ready, args=[self._started[-1]], daemon=True).start()

    def close(self) -> None:
        """End the processes."""
        for worker in self._started:
            worker.process.kill()

    def _batches(
        self, name: str, step: Callable[[Item], Output], items: Sequence[Item], label: Callable[[Item], str]
    ) -> Iterator[list[Output]]:
        if len(items) < MANY_ITEMS:
            yield from super()._batches(name, step, items, label)
            return
        self.expect(len(items))
        batches = [partial(_run_each, step, batch) for batch in _shrinking(items, self.workers)]
        for (outputs,) in super()._batches(name, self._anywhere, batches, str):
            yield outputs

    def _when_ready(self, worker: Worker) -> None:
        with suppress(Exception):
            worker.call(_prepare)
            self._idle.put(worker)

    def _anywhere(self, work: Callable[[], Output]) -> Output:
        """Return `work()`, from an idle process if there is one."""
        with suppress(Empty):
            worker = self._idle.get_nowait()
            with suppress(Exception):
                output = worker.call(work)
                self._idle.put(worker)
                return output
            worker.process.kill()
        return work()


def _shrinking(items: Sequence[Item], workers: int) -> Iterator[Sequence[Item]]:
    while items:
        size = math.ceil(len(items) / (BATCHES_PER_WORKER * workers))
        yield items[:size]
        items = items[size:]


def _run_each(step: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    return [step(item) for item in items]


def _prepare() -> None:
    keep_freed_memory()
    import discordant.flows.loading  # noqa: F401


def _send(thing: object, pipe: IO[bytes]) -> None:
    import cloudpickle  # type: ignore[import-untyped]

    pickle.dump(cloudpickle.dumps(thing), pipe)  # whole, so that a failure to pickle leaves nothing in the pipe
    pipe.flush()


def serve() -> None:
    """Run a worker: answer each call that comes on standard input, and end as soon as that closes."""
    import gc

    gc.set_threshold(500_000)
    calls: SimpleQueue[Any] = SimpleQueue()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a user's metric may print

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    Thread(target=listen, daemon=True).start()
    try:
        while True:
            _send(pickle.loads(calls.get())(), answers)
    finally:
        os._exit(1)
