"""A runner that gives some of a step's items to other processes. It is the command line's, with `--direct`.

Work on many models or shards is in good part Python, for which threads must take turns. A process only ever helps:
whatever it fails at, this one does itself, so every error is raised here.
"""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import IO

import cloudpickle  # type: ignore[import-untyped]

from discordant.flows.environment import tune_own_process
from discordant.flows.runner import Item, Other, Output, Runner, cores

MANY_ITEMS = 32  # with fewer, a process isn't worth its memory, its imports and the copying
BATCHES_PER_WORKER = 2  # of the items that are left, so that batches shrink and the workers end together


class Worker:
    """A process that runs what it is sent. It ends with the process that started it, however that ends."""

    def __init__(self, threads: int) -> None:
        environment = {"POLARS_MAX_THREADS": str(threads), **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    def call(self, work: Callable[[], Output]) -> Output:
        """Return `work()`. If that raises, the process ends, and this raises too."""
        assert self.process.stdin and self.process.stdout
        _send(work, self.process.stdin)
        output: Output = pickle.loads(pickle.load(self.process.stdout))
        return output


class ProcessRunner(Runner):
    """Runs a step of many items here and in `workers - 1` other processes, and any other step on threads."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self.started: list[Worker] = []
        self.idle: SimpleQueue[Worker] = SimpleQueue()
        self._has_time = Event()
        self._has_time.set()

    def expect_much(self) -> None:
        """Start the processes. None is waited for."""
        while len(self.started) < self.workers - 1:
            self.started.append(Worker(max(1, cores() // self.workers)))
            Thread(target=self._try_on, args=[self.started[-1], _prepare], daemon=True).start()

    def close(self) -> None:
        """End the processes."""
        for worker in self.started:
            worker.process.kill()
            Thread(target=worker.process.wait, daemon=True).start()

    def both(self, few: Callable[[Runner], Output], many: Callable[[Runner], Other]) -> tuple[Output, Other]:
        """Run the few tasks here, while the other processes make a start on the many."""
        if not self.started:
            return super().both(few, many)
        with ThreadPoolExecutor(1) as aside:
            self._has_time.clear()
            try:
                other = aside.submit(many, self)
                output = few(Runner(self.workers))
            finally:
                self._has_time.set()
            return output, other.result()

    def _batches(
        self, name: str, step: Callable[[Item], Output], items: Sequence[Item], label: Callable[[Item], str]
    ) -> Iterator[list[Output]]:
        if len(items) < MANY_ITEMS or not self.started:
            yield from super()._batches(name, step, items, label)
            return
        batches = [partial(_run_each, step, batch) for batch in _shrinking(items, self.workers)]
        for (outputs,) in super()._batches(name, self._anywhere, batches, str):
            yield outputs

    def _anywhere(self, work: Callable[[], list[Output]]) -> list[Output]:
        """Return `work()`, from an idle process if there is one."""
        with suppress(Empty):
            if outputs := self._try_on(self.idle.get_nowait(), work):
                return outputs
        self._has_time.wait()
        return work()

    def _try_on(self, worker: Worker, work: Callable[[], Output]) -> Output | None:
        """Return `work()` from a worker, which is then idle again; or None if it fails, and is used no more."""
        try:
            output = worker.call(work)
        except Exception:
            worker.process.kill()
            return None
        self.idle.put(worker)
        return output


def _shrinking(items: Sequence[Item], workers: int) -> Iterator[Sequence[Item]]:
    while items:
        size = math.ceil(len(items) / (BATCHES_PER_WORKER * workers))
        yield items[:size]
        items = items[size:]


def _run_each(step: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    return [step(item) for item in items]


def _prepare() -> None:
    tune_own_process()
    for steps in ("loading", "measuring"):
        import_module(f"discordant.flows.{steps}")


def _send(thing: object, pipe: IO[bytes]) -> None:
    pickle.dump(cloudpickle.dumps(thing), pipe)  # as bytes, so that listening needs none of its imports
    pipe.flush()


def serve() -> None:
    """Be a worker: answer each call that comes on standard input, and end as soon as that closes."""
    calls: SimpleQueue[bytes] = SimpleQueue()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a user's metric may print

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    try:
        while True:
            _send(pickle.loads(calls.get())(), answers)
    finally:
        os._exit(1)
