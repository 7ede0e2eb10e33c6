"""Dask, for `--dask local` or a scheduler's address."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID, uuid4

from prefect import get_client
from prefect.context import hydrated_context, serialize_context
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.task_runners import TaskRunner

from discordant import flows
from discordant.configs.errors import SetupError
from discordant.configs.settings import RunOptions
from discordant.configs.version import VERSION
from discordant.flows.environment import tune_own_process
from discordant.flows.runner import progress, worker_count
from discordant.tasks.io.cache import WorkFolder

try:
    import dask.config
    from distributed import Client, LocalCluster, WorkerPlugin
    from prefect_dask.task_runners import DaskTaskRunner
except ImportError:
    raise SetupError("--dask needs the dask extra.", 'In the checkout, run: pip install ".[dask]"') from None

CONNECT_SECONDS = 15
LOCAL_CLUSTER = {
    # These feed a dashboard, which a local cluster doesn't have.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # Else a killed worker that takes 15 s to restart is given up, and a run with none left waits for ever.
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.scheduler.no-workers-timeout": "1h",
}


@contextmanager
def dask_tasks(running: RunOptions) -> Iterator[tuple[TaskRunner[Any], int]]:
    """Yield a task runner, and how many tasks its workers can run at once."""
    workers = worker_count(running)
    if running.dask == "local":
        with (
            dask.config.set(LOCAL_CLUSTER),
            _local_workers(workers) as local,
            Client(local, set_as_default=False) as client,  # type: ignore[no-untyped-call]
            _prepared(client, are_ours=True),
            DaskTaskRunner(address=local.scheduler_address) as tasks,
        ):
            yield tasks, workers
        return
    try:
        client = Client(running.dask, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise SetupError(
            "no Dask scheduler answers at the address that --dask names.", "Start one, or use --dask local."
        ) from None
    with client:
        _check_workers(client, WorkFolder(running.work_dir))
        threads = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        with _prepared(client, are_ours=False), DaskTaskRunner(address=running.dask) as tasks:
            yield tasks, max(threads, workers)


@dataclass
class _Preparation(WorkerPlugin):
    """Without it, a new worker imports Prefect before Discordant has turned its telemetry off."""

    is_ours: bool  # whether the worker runs nothing else

    def setup(self, worker: object) -> None:
        if self.is_ours:  # by default Dask has glibc give back all freed memory at once, which slows NumPy's steps
            tune_own_process()
        for module in ("prefect.task_engine", "prefect_dask.client"):
            import_module(module)
        for flow in flows.__all__:
            getattr(flows, flow)


@contextmanager
def _prepared(client: Client, are_ours: bool) -> Iterator[None]:
    """Make any worker that starts, or starts again, during the run import Discordant first."""
    name = f"discordant-{uuid4()}"
    with suppress(OSError):  # from a worker that dies just then
        client.register_plugin(_Preparation(are_ours), name)
    try:
        yield
    finally:
        with suppress(OSError):
            client.unregister_worker_plugin(name)  # type: ignore[no-untyped-call]


def _local_workers(count: int) -> LocalCluster:
    if os.name == "posix":
        # The thread that starts this helper of multiprocessing unblocks Ctrl-C. Were it Dask's, so would the workers.
        with ThreadPoolExecutor(1) as aside:
            aside.submit(resource_tracker.ensure_running)
    return LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.CRITICAL,
        env={"POLARS_MAX_THREADS": os.environ.get("POLARS_MAX_THREADS") or str(max(1, (os.cpu_count() or 1) // count))},
    )


def _check_workers(client: Client, cache: WorkFolder) -> None:
    """Refuse workers that can't do this run's tasks, before the first is sent."""
    with progress.get().step("wait for a Dask worker"):
        client.submit(os.getpid, pure=False).result()  # an adaptive cluster starts one only for a task
    try:
        installed = client.run(_versions)
    except Exception:  # Dask passes on the worker's ImportError under no particular class
        installed = {"": "no Discordant, or another release"}
    if others := set(installed.values()) - {_versions()}:
        raise SetupError(
            f"a Dask worker has {min(others)}, and this run has {_versions()}.", "Install the same on every worker."
        )

    marker = cache.scratch()
    try:
        sharing = client.run(Path.exists, marker)
    finally:
        cache.discard(marker)
    if apart := [worker for worker, shares in sharing.items() if not shares]:
        raise SetupError(
            f"the Dask worker {apart[0]} doesn't see the work folder {cache.folder}.",
            "Name a folder with --work-dir that every worker has under the same path, or use --dask local.",
        )

    settings = {"settings_context": serialize_context()["settings_context"]}
    reaching = client.run(_finds_run, settings, UUID(flow_run.id))
    if apart := [worker for worker, reaches in reaching.items() if not reaches]:
        host = urlsplit(get_current_settings().api.url or "").hostname
        raise SetupError(
            f"the Dask worker {apart[0]} can't reach this run's Prefect server at {host}. "
            "The embedded server, like any at 127.0.0.1, answers only on its own machine.",
            "Run `prefect server start --host HOST`, where HOST is an address that the workers reach, "
            "and set PREFECT_API_URL=http://HOST:4200/api. Or use --dask local.",
        )


def _versions() -> str:
    return f"Discordant {VERSION} with Polars {version('polars')}"  # whose hashes of ids differ between versions


def _finds_run(settings: dict[str, Any], run: UUID) -> bool:
    """Return whether a worker's server knows this run. Another server may answer at the same address there."""
    try:
        with hydrated_context(settings), get_client(sync_client=True) as prefect:
            prefect.read_flow_run(run)
    except Exception:
        return False
    return True
