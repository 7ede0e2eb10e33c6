"""Dask, for `--dask local` or a scheduler's address."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.task_runners import TaskRunner

from discordant.configs.errors import InputError

CONNECT_SECONDS = 15


@contextmanager
def dask_tasks(address: str, workers: int) -> Iterator[tuple[TaskRunner[Any], int]]:
    """A task runner, and how many tasks its workers can run at once."""
    try:
        from distributed import Client, LocalCluster
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs the dask extra.", 'In the checkout, run: pip install ".[dask]"') from None

    if address != "local":
        try:
            with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:  # type: ignore[no-untyped-call]
                threads = sum(client.nthreads().values())
        except (OSError, ValueError):
            raise InputError(
                "no Dask scheduler answers at the address that --dask names.", "Start one, or use --dask local."
            ) from None
        yield DaskTaskRunner(address=address), max(threads, workers)
        return
    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.CRITICAL,
        env={"POLARS_MAX_THREADS": str(max(1, (os.cpu_count() or 1) // workers))},
    ) as cluster:
        yield DaskTaskRunner(address=cluster.scheduler_address), workers
