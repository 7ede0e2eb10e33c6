"""What a run changes in its process: environment variables, of which a user's own always win, and BLAS's threads."""

import ctypes
import gc
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

PRIVATE = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}

# The workers keep the cores busy already; BLAS's own threads would only make them wait for each other.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}

# Of glibc's mallopt(3): one heap for all threads, for blocks up to 32 MiB, of which 128 MiB may lie free.
MALLOPT = {-8: 1, -3: 2**25, -1: 2**27}

# For the command line, which owns its process and the embedded server that it may start.
COMMAND_LINE = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the server still gets the run's log
    "PREFECT_LOGGING_HANDLERS_WORKER_API_LEVEL": "CRITICAL",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # By default the embedded server records few of a quick run's task runs before it is stopped.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


def set_defaults(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def tune_own_process() -> None:
    """Set up a process that runs nothing but Discordant, before its imports."""
    set_defaults(ONE_BLAS_THREAD)
    gc.set_threshold(500_000)  # the imports alone would set off hundreds of collections that find nothing
    # Else NumPy's temporary arrays are faulted in anew, and each thread keeps its own: a tenth slower, and half as
    # much memory again.
    if platform.libc_ver()[0] == "glibc":
        for option, value in MALLOPT.items():
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def environment_kept() -> Iterator[None]:
    """For importing Polars and threadpoolctl, which set variables that a caller's other programs would inherit."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})


_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a process whose NumPy is loaded already. The limit is the whole process's, so the last run out lifts it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            with environment_kept():
                from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
            _blas_limit.enter_context(threadpool_limits(1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
